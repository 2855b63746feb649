// SPDX-License-Identifier: GPL-2.0

//! A domain of memory that only a gate can write.

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![warn(missing_docs)]
