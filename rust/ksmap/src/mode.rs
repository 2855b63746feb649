// SPDX-License-Identifier: GPL-2.0

//! What is protected.

use core::ffi::CStr;

/// The value of `ironheap.ksmap=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Nothing.
    Off,
    /// Credentials and other protected caches.
    Cred,
    /// The metadata of all other caches as well.
    All,
}

impl Mode {
    /// The word that selects it.
    pub const fn name(self) -> &'static CStr {
        match self {
            Self::Off => c"off",
            Self::Cred => c"cred",
            Self::All => c"all",
        }
    }

    /// The mode that `name` selects.
    pub fn from_name(name: &CStr) -> Option<Self> {
        [Self::Off, Self::Cred, Self::All]
            .into_iter()
            .find(|mode| mode.name() == name)
    }

    /// How much a pool keeps free for callers that cannot sleep.
    pub const fn reserve_bytes(self) -> usize {
        match self {
            Self::All => 1024 * 1024,
            Self::Off | Self::Cred => 512 * 1024,
        }
    }
}
