// SPDX-License-Identifier: GPL-2.0

//! The ways to close an alias, and the choice of one.

use crate::entry::Key;
use core::ffi::CStr;

/// A way to close an alias.
///
/// With protection keys, three go round. At any time one is in use, the next is open already, and
/// the last is closed. A page with the *lasting* key, which never closes, is closed by unmapping
/// it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// By unmapping, which needs nothing of the CPU.
    Unmap,
    /// By the keys of user pages, in PKRU. User mode has those below [`Method::FIRST_PKU_KEY`].
    Pku,
    /// By the keys of supervisor pages, in PKRS. Every other kernel page has key 0.
    Pks,
}

impl Method {
    /// The first of the four keys that [`Method::Pku`] takes.
    pub const FIRST_PKU_KEY: u8 = 12;

    /// What the key register holds until the first rotation.
    #[inline]
    pub fn first_rights(self) -> u32 {
        match self {
            Self::Unmap => 0,
            Self::Pku | Self::Pks => self.key(2).closed(),
        }
    }

    /// The key of the pages that are mapped after this many rotations.
    #[inline]
    pub(crate) fn key(self, rotations: usize) -> Key {
        let step = (rotations % 3) as u8;
        match self {
            Self::Unmap => self.lasting_key(),
            Self::Pku => Key(Self::FIRST_PKU_KEY + step),
            Self::Pks => Key(1 + step),
        }
    }

    #[inline]
    pub(crate) fn lasting_key(self) -> Key {
        match self {
            Self::Unmap | Self::Pks => Key(0),
            Self::Pku => Key(Self::FIRST_PKU_KEY + 3),
        }
    }
}

/// A value of `ironheap.temporal=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// The layer is off.
    Off,
    /// The best method.
    Auto,
    /// This method or none.
    Only(Method),
}

/// The reasons, if any, why a machine cannot have something.
#[derive(Clone, Copy, Debug, Default)]
pub struct Obstacles<Reason> {
    /// Any windows.
    pub to_windows: Option<Reason>,
    /// [`Method::Pku`]
    pub to_pku: Option<Reason>,
    /// [`Method::Pks`]
    pub to_pks: Option<Reason>,
    /// Addresses for the windows. As they are given up on any other obstacle, that is named first.
    pub to_region: Option<Reason>,
}

impl Setting {
    const ALL: [Self; 5] = [
        Self::Off,
        Self::Auto,
        Self::Only(Method::Unmap),
        Self::Only(Method::Pku),
        Self::Only(Method::Pks),
    ];

    /// The word that selects it.
    pub fn name(self) -> &'static CStr {
        match self {
            Self::Off => c"off",
            Self::Auto => c"auto",
            Self::Only(Method::Unmap) => c"unmap",
            Self::Only(Method::Pku) => c"pku",
            Self::Only(Method::Pks) => c"pks",
        }
    }

    /// The setting that `name` selects.
    pub fn from_name(name: &CStr) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.name() == name)
    }

    /// The method to use, if one is wanted, or else what is in its way. No other takes its place.
    pub fn choose<Reason>(self, obstacles: Obstacles<Reason>) -> Result<Option<Method>, Reason> {
        let (method, obstacle) = match self {
            Self::Off => return Ok(None),
            // Keys save no flush, as each rotation needs one for the slabs that outlive their key.
            Self::Auto | Self::Only(Method::Unmap) => (Method::Unmap, None),
            Self::Only(Method::Pku) => (Method::Pku, obstacles.to_pku),
            Self::Only(Method::Pks) => (Method::Pks, obstacles.to_pks),
        };
        let first = obstacles.to_windows.or(obstacle).or(obstacles.to_region);
        first.map_or(Ok(Some(method)), Err)
    }
}
