// SPDX-License-Identifier: GPL-2.0

//! The layer's logic on the host.

#![cfg(not(loom))]

mod buddy;
mod caches;
mod contexts;
mod counts;
mod credentials;
mod gates;
mod lock;
mod pool;
mod registry;
mod store;
mod words;
