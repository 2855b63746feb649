// SPDX-License-Identifier: GPL-2.0

//! Mistakes that were caught, and what follows them.

use crate::{Address, Damage};
use core::ffi::CStr;
use core::fmt::{self, Write};

/// A cache's name, held by value so that a report can outlive the cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Name([u8; Self::CAPACITY]);

impl Name {
    const CAPACITY: usize = 40;

    /// Copies as much of `name` as fits. What is not printable ASCII becomes `?`, so a name cannot
    /// break the line that it is reported in.
    #[inline]
    pub fn new(name: &[u8]) -> Self {
        let mut bytes = [0; Self::CAPACITY];
        for (to, &from) in bytes.iter_mut().zip(name) {
            *to = match from {
                b' '..=b'~' => from,
                _ => b'?',
            };
        }
        Self(bytes)
    }

    /// Whether it begins with `prefix`.
    #[inline]
    pub fn starts_with(&self, prefix: &[u8]) -> bool {
        self.0.starts_with(prefix)
    }

    /// A quick hash, for tables whose keys no user chooses.
    #[inline]
    pub fn digest(&self) -> usize {
        let mixed = self.0.chunks_exact(8).fold(0u64, |mixed, bytes| {
            let word = u64::from_le_bytes(bytes.try_into().unwrap_or_default());
            (mixed.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        });
        (mixed >> 32) as usize
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.0.iter().take_while(|&&byte| byte != 0);
        text.try_for_each(|&byte| f.write_char(byte.into()))
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

/// What violations are counted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)] // Each is described at the `Mistake` of the same name.
pub enum ViolationKind {
    DoubleFree,
    InteriorFree,
    ForeignFree,
    NeverAllocatedFree,
    WrongCacheFree,
    UsercopyOverrun,
    BlockedAccess,
    RefusedWrite,
    ForgedCache,
    ForgedCredentials,
    BadCount,
    ChangedRegisters,
    BadListReference,
    DoubleListAdd,
    DoubleListDelete,
    OverwrittenRedZone,
    OverwrittenPoison,
    CorruptFreeList,
}

impl ViolationKind {
    /// Every kind, in the order of their discriminants.
    pub const ALL: [Self; 18] = [
        Self::DoubleFree,
        Self::InteriorFree,
        Self::ForeignFree,
        Self::NeverAllocatedFree,
        Self::WrongCacheFree,
        Self::UsercopyOverrun,
        Self::BlockedAccess,
        Self::RefusedWrite,
        Self::ForgedCache,
        Self::ForgedCredentials,
        Self::BadCount,
        Self::ChangedRegisters,
        Self::BadListReference,
        Self::DoubleListAdd,
        Self::DoubleListDelete,
        Self::OverwrittenRedZone,
        Self::OverwrittenPoison,
        Self::CorruptFreeList,
    ];

    /// The name of the kind's counter.
    pub const fn counter_name(self) -> &'static CStr {
        match self {
            Self::DoubleFree => c"double_free",
            Self::InteriorFree => c"interior_free",
            Self::ForeignFree => c"foreign_free",
            Self::NeverAllocatedFree => c"never_allocated_free",
            Self::WrongCacheFree => c"wrong_cache_free",
            Self::UsercopyOverrun => c"usercopy_overrun",
            Self::BlockedAccess => c"blocked_access",
            Self::RefusedWrite => c"refused_write",
            Self::ForgedCache => c"forged_cache",
            Self::ForgedCredentials => c"forged_credentials",
            Self::BadCount => c"bad_count",
            Self::ChangedRegisters => c"changed_registers",
            Self::BadListReference => c"bad_list_reference",
            Self::DoubleListAdd => c"double_list_add",
            Self::DoubleListDelete => c"double_list_delete",
            Self::OverwrittenRedZone => c"overwritten_red_zone",
            Self::OverwrittenPoison => c"overwritten_poison",
            Self::CorruptFreeList => c"corrupt_free_list",
        }
    }
}

impl fmt::Display for ViolationKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DoubleFree => "double free",
            Self::InteriorFree => "interior free",
            Self::ForeignFree => "foreign free",
            Self::NeverAllocatedFree => "never-allocated free",
            Self::WrongCacheFree => "wrong-cache free",
            Self::UsercopyOverrun => "usercopy overrun",
            Self::BlockedAccess => "blocked access",
            Self::RefusedWrite => "refused write",
            Self::ForgedCache => "forged cache",
            Self::ForgedCredentials => "forged credentials",
            Self::BadCount => "bad reference count",
            Self::ChangedRegisters => "changed registers",
            Self::BadListReference => "bad list reference",
            Self::DoubleListAdd => "double list add",
            Self::DoubleListDelete => "double list delete",
            Self::OverwrittenRedZone => "overwritten red zone",
            Self::OverwrittenPoison => "overwritten poison",
            Self::CorruptFreeList => "corrupt free list",
        })
    }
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
    /// Asked the gate to reach outside a live object of the cache that it named.
    RefusedWrite,
    /// Passed something for a cache that is not one.
    ForgedCache,
    /// Used credentials that are not live, or are not the task's.
    ForgedCredentials {
        /// Which pointer was wrong.
        reason: &'static str,
    },
    /// Dropped a reference that it cannot have held, or took one to a dead object.
    BadCount,
    /// Changed the saved registers of an interrupted context that may open the gate.
    ChangedRegisters,
    /// Used an entry or a head whose reference does not lead back to it.
    BadListReference {
        /// What is wrong with the reference.
        reason: &'static str,
    },
    /// Added an entry that is on a list.
    DoubleListAdd,
    /// Deleted an entry that is on none.
    DoubleListDelete,
    /// Wrote next to an object of a cache with red zones.
    OverwrittenRedZone(Damage),
    /// Wrote to a free object of a cache with poison.
    OverwrittenPoison(Damage),
    /// Wrote to a slab's map, whose free list no longer has exactly its free slots.
    CorruptFreeList,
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
    pub const fn kind(&self) -> ViolationKind {
        match self.mistake {
            Mistake::DoubleFree => ViolationKind::DoubleFree,
            Mistake::InteriorFree { .. } => ViolationKind::InteriorFree,
            Mistake::ForeignFree => ViolationKind::ForeignFree,
            Mistake::NeverAllocatedFree => ViolationKind::NeverAllocatedFree,
            Mistake::WrongCacheFree { .. } => ViolationKind::WrongCacheFree,
            Mistake::UsercopyOverrun { .. } => ViolationKind::UsercopyOverrun,
            Mistake::BlockedAccess { .. } => ViolationKind::BlockedAccess,
            Mistake::RefusedWrite => ViolationKind::RefusedWrite,
            Mistake::ForgedCache => ViolationKind::ForgedCache,
            Mistake::ForgedCredentials { .. } => ViolationKind::ForgedCredentials,
            Mistake::BadCount => ViolationKind::BadCount,
            Mistake::ChangedRegisters => ViolationKind::ChangedRegisters,
            Mistake::BadListReference { .. } => ViolationKind::BadListReference,
            Mistake::DoubleListAdd => ViolationKind::DoubleListAdd,
            Mistake::DoubleListDelete => ViolationKind::DoubleListDelete,
            Mistake::OverwrittenRedZone(_) => ViolationKind::OverwrittenRedZone,
            Mistake::OverwrittenPoison(_) => ViolationKind::OverwrittenPoison,
            Mistake::CorruptFreeList => ViolationKind::CorruptFreeList,
        }
    }
}

/// Leaves out the address, which the platform may have to hide.
impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cache {
            Some(cache) => write!(f, "{} in cache {cache}", self.kind())?,
            None => write!(f, "{} in no cache", self.kind())?,
        }
        match self.mistake {
            Mistake::InteriorFree { offset } => write!(f, " at offset {offset}"),
            Mistake::OverwrittenRedZone(damage) | Mistake::OverwrittenPoison(damage) => {
                write!(f, " {damage}")
            }
            Mistake::WrongCacheFree { actual } => write!(f, " of an object from {actual}"),
            Mistake::UsercopyOverrun { offset, length } => {
                write!(f, " of {length} bytes at offset {offset}")
            }
            Mistake::BlockedAccess { reason }
            | Mistake::ForgedCredentials { reason }
            | Mistake::BadListReference { reason } => write!(f, ": {reason}"),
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
