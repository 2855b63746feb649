// SPDX-License-Identifier: GPL-2.0

//! Lists whose links lie apart from their objects.

// Kbuild adds the attribute itself.
#![cfg_attr(not(CONFIG_RUST), no_std)]
#![warn(missing_docs)]
