// SPDX-License-Identifier: GPL-2.0

//! The `lists` layer, with its magazines in [`crate::memory::Memory`].

mod entry;
pub(crate) mod state;
