// SPDX-License-Identifier: MIT OR Apache-2.0

//! What may be done with a group's pages.

use crate::error::{Error, Result};
use libc::{c_int, PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE};

/// What a key can allow. Execution is not up to keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub(crate) enum Rights {
    None = 0,
    Read = 1,
    Write = 2,
}

impl Rights {
    /// From the low two bits of `bits`.
    #[inline]
    pub(crate) fn decode(bits: u64) -> Self {
        match bits & 3 {
            1 => Self::Read,
            2 => Self::Write,
            _ => Self::None,
        }
    }
}

/// What every thread may do with a group without opening it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Protection {
    pub(crate) rights: Rights,
    pub(crate) execute: bool,
}

impl Protection {
    /// Nothing.
    pub const NONE: Self = Self::new(Rights::None, false);
    /// Read.
    pub const READ: Self = Self::new(Rights::Read, false);
    /// Read and write.
    pub const READ_WRITE: Self = Self::new(Rights::Write, false);
    /// Execute, but not read.
    pub const EXECUTE: Self = Self::new(Rights::None, true);
    /// Read and execute.
    pub const READ_EXECUTE: Self = Self::new(Rights::Read, true);
    /// Read, write and execute.
    pub const READ_WRITE_EXECUTE: Self = Self::new(Rights::Write, true);

    pub(crate) const fn new(rights: Rights, execute: bool) -> Self {
        Self { rights, execute }
    }

    #[inline]
    pub(crate) fn from_prot(prot: c_int) -> Result<Self> {
        if prot & !(PROT_READ | PROT_WRITE | PROT_EXEC) != 0 {
            return Err(Error::BadProtection);
        }
        let rights = match prot & (PROT_READ | PROT_WRITE) {
            PROT_NONE => Rights::None,
            PROT_READ => Rights::Read,
            _ => Rights::Write,
        };
        Ok(Self::new(rights, prot & PROT_EXEC != 0))
    }

    pub(crate) fn prot(self) -> c_int {
        let data = match self.rights {
            Rights::None => PROT_NONE,
            Rights::Read => PROT_READ,
            Rights::Write => PROT_READ | PROT_WRITE,
        };
        data | if self.execute { PROT_EXEC } else { 0 }
    }
}

/// A group's protection and its fixed traits, in five bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct State(u8);

impl State {
    pub(crate) const BITS: u32 = 5;
    const EXECUTE: u8 = 1 << 2;
    const NEVER_WRITABLE: u8 = 1 << 3;
    /// `mpt_mmap` leaves a group open to all, until a thread first opens it for itself.
    const PROVISIONAL: u8 = 1 << 4;

    pub(crate) fn new(protection: Protection, writable: bool, provisional: bool) -> Self {
        let traits = Self(if writable { 0 } else { Self::NEVER_WRITABLE });
        Self(traits.with(protection).0 | if provisional { Self::PROVISIONAL } else { 0 })
    }

    #[inline]
    pub(crate) fn decode(bits: u64) -> Self {
        Self(bits as u8 & ((1 << Self::BITS) - 1))
    }

    #[inline]
    pub(crate) fn encode(self) -> u64 {
        self.0.into()
    }

    #[inline]
    pub(crate) fn with(self, protection: Protection) -> Self {
        let execute = if protection.execute { Self::EXECUTE } else { 0 };
        Self(self.0 & Self::NEVER_WRITABLE | execute | protection.rights as u8)
    }

    #[inline]
    pub(crate) fn protection(self) -> Protection {
        Protection::new(Rights::decode(self.encode()), self.0 & Self::EXECUTE != 0)
    }

    pub(crate) fn is_provisional(self) -> bool {
        self.0 & Self::PROVISIONAL != 0
    }

    #[inline]
    pub(crate) fn is_execute_only(self) -> bool {
        self.protection() == Protection::EXECUTE
    }

    /// What the page tables allow while a key decides the rest.
    #[inline]
    pub(crate) fn ceiling(self) -> Protection {
        let rights = match self.0 & Self::NEVER_WRITABLE {
            0 => Rights::Write,
            _ => Rights::Read,
        };
        Protection::new(rights, self.protection().execute)
    }

    /// Whether a group that has a key can get `wanted` with its page tables as they are.
    #[inline(always)]
    pub(crate) fn needs_only_its_key_for(self, wanted: Protection) -> bool {
        if self.0 & (Self::EXECUTE | Self::NEVER_WRITABLE) == 0 {
            return !wanted.execute;
        }
        self.admits(wanted).is_ok()
            && self.protection().execute == wanted.execute
            && !self.is_execute_only()
            && wanted != Protection::EXECUTE
    }

    /// Whether one thread can be given `wanted`.
    #[inline]
    pub(crate) fn admits(self, wanted: Protection) -> Result<()> {
        let ceiling = self.ceiling();
        if wanted.rights > ceiling.rights {
            Err(Error::NotWritable)
        } else if wanted.execute && !ceiling.execute {
            Err(Error::NotExecutable)
        } else {
            Ok(())
        }
    }
}
