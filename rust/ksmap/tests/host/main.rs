// SPDX-License-Identifier: GPL-2.0

//! The domain's logic on the host.

#![cfg(not(loom))]

mod buddy;
mod credentials;
mod frames;
mod registry;
mod store;
