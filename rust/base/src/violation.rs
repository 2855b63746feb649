// SPDX-License-Identifier: GPL-2.0

//! Mistakes that were caught, and what follows them.

use crate::address::Address;
use crate::damage::Damage;
use crate::name::Name;
use core::ffi::CStr;
use core::fmt;

/// What violations are counted by. A layer has constants for its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    /// The name of its counter.
    pub counter: &'static CStr,
    /// The first words of its report.
    pub text: &'static str,
}

/// What a caller did wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mistake {
    /// Freed an object that was already free.
    DoubleFree,
    /// Freed an address inside an object.
    InteriorFree {
        /// How far inside.
        offset: usize,
    },
    /// Freed an address that is in no slot.
    ForeignFree,
    /// Freed a slot that has never been handed out.
    NeverAllocatedFree,
    /// Freed an object to a cache that is not its own.
    WrongCacheFree {
        /// The cache that the object is from.
        actual: Name,
    },
    /// Copied to or from user space beyond the part of an object that allows it.
    UsercopyOverrun {
        /// Where in the object the copy starts.
        offset: usize,
        /// How many bytes it covers.
        length: usize,
    },
    /// Touched memory that is closed to it.
    BlockedAccess {
        /// How, such as "a write".
        reason: &'static str,
    },
    /// Wrote next to an object of a cache with red zones.
    OverwrittenRedZone(Damage),
    /// Wrote to a free object of a cache with poison.
    OverwrittenPoison(Damage),
    /// Wrote to an object that had been freed and wiped.
    WriteAfterFree(Damage),
    /// Wrote past the size that was asked for, in the rest of the slot.
    OverwrittenCanary(Damage),
    /// Touched the unmapped page before or after a slab.
    OutOfBounds {
        /// Or else it was a read.
        is_write: bool,
        /// How far that is from the start of the object.
        offset: isize,
    },
    /// Wrote to a slab's map, whose free list no longer has exactly its free slots.
    CorruptFreeList,
    /// Something that only a layer can catch.
    Other {
        /// What it is counted as.
        kind: &'static Kind,
        /// What the report adds after a colon.
        reason: Option<&'static str>,
    },
}

/// A mistake that was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Violation {
    /// What was wrong.
    pub mistake: Mistake,
    /// The address that the caller gave.
    pub address: Address,
    /// The cache that the caller named, or else the one that the address is in.
    pub cache: Option<Name>,
}

impl Violation {
    /// What the violation is counted as.
    pub const fn kind(&self) -> Kind {
        let (counter, text) = match self.mistake {
            Mistake::DoubleFree => (c"double_free", "double free"),
            Mistake::InteriorFree { .. } => (c"interior_free", "interior free"),
            Mistake::ForeignFree => (c"foreign_free", "foreign free"),
            Mistake::NeverAllocatedFree => (c"never_allocated_free", "never-allocated free"),
            Mistake::WrongCacheFree { .. } => (c"wrong_cache_free", "wrong-cache free"),
            Mistake::UsercopyOverrun { .. } => (c"usercopy_overrun", "usercopy overrun"),
            Mistake::BlockedAccess { .. } => (c"blocked_access", "blocked access"),
            Mistake::OverwrittenRedZone(_) => (c"overwritten_red_zone", "overwritten red zone"),
            Mistake::OverwrittenPoison(_) => (c"overwritten_poison", "overwritten poison"),
            Mistake::WriteAfterFree(_) => (c"write_after_free", "write after free"),
            Mistake::OverwrittenCanary(_) => (c"overwritten_canary", "overwritten canary"),
            Mistake::OutOfBounds { .. } => (c"out_of_bounds", "out of bounds"),
            Mistake::CorruptFreeList => (c"corrupt_free_list", "corrupt free list"),
            Mistake::Other { kind, .. } => return *kind,
        };
        Kind { counter, text }
    }
}

/// Leaves out the address, which the platform may have to hide.
impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cache {
            Some(cache) => write!(f, "{} in cache {cache}", self.kind().text)?,
            None => write!(f, "{} in no cache", self.kind().text)?,
        }
        match self.mistake {
            Mistake::InteriorFree { offset } => write!(f, " at offset {offset}"),
            Mistake::OverwrittenRedZone(damage)
            | Mistake::OverwrittenPoison(damage)
            | Mistake::OverwrittenCanary(damage)
            | Mistake::WriteAfterFree(damage) => write!(f, " {damage}"),
            Mistake::OutOfBounds { is_write, offset } => {
                let access = if is_write { "write" } else { "read" };
                write!(f, ": a {access} at offset {offset}")
            }
            Mistake::WrongCacheFree { actual } => write!(f, " of an object from {actual}"),
            Mistake::UsercopyOverrun { offset, length } => {
                write!(f, " of {length} bytes at offset {offset}")
            }
            Mistake::BlockedAccess { reason }
            | Mistake::Other {
                reason: Some(reason),
                ..
            } => write!(f, ": {reason}"),
            _ => Ok(()),
        }
    }
}

/// What follows the report of a violation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Response {
    /// The caller goes on.
    Warn,
    /// The caller's task is killed.
    Oops,
    /// The machine stops.
    Panic,
}

impl Response {
    /// Every response, in the order of their discriminants.
    pub const ALL: [Self; 3] = [Self::Warn, Self::Oops, Self::Panic];

    /// The word that selects it.
    pub const fn name(self) -> &'static CStr {
        match self {
            Self::Warn => c"warn",
            Self::Oops => c"oops",
            Self::Panic => c"panic",
        }
    }

    /// The response that `name` selects.
    pub fn from_name(name: &CStr) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.name() == name)
    }
}
