// SPDX-License-Identifier: MIT OR Apache-2.0

//! How deeply a thread has opened one key, and the rights that each `end` goes back to.

use crate::error::{Error, Result};
use crate::protection::Rights;

/// From the bottom: 16 bits of depth, two bits for each of 16 outer levels, and a 16-bit check.
///
/// It is one word, so a signal handler never sees half of it. It lies in writable memory; if the
/// check fails, every level falls back to the process's rights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Hold(pub(crate) u64);

/// Deeper levels cannot change the rights.
const LEVELS: u64 = 16;
const DEPTH: u64 = 0xffff;
const SAVED: u64 = 0xffff_ffff << 16;
/// In place of saved rights: those of the process.
const COMMON: u64 = 3;

impl Hold {
    pub(crate) const NONE: Self = Self(0);
    /// It has no rights to go back to, and so needs no check.
    pub(crate) const OUTERMOST: Self = Self(1);

    #[inline]
    pub(crate) fn depth(self) -> u64 {
        self.0 & DEPTH
    }

    #[inline]
    fn sealed(self, secret: u64) -> Self {
        let body = self.0 & (SAVED | DEPTH);
        Self(body | body.wrapping_mul(secret) & !(SAVED | DEPTH))
    }

    /// Keeps the depth and forgets the levels' rights.
    #[inline]
    pub(crate) fn voided(self, secret: u64) -> Self {
        Self(self.0 | SAVED).sealed(secret)
    }

    /// One level deeper, for a thread that has `current` and is about to get `wanted`.
    #[inline]
    pub(crate) fn push(self, current: Rights, wanted: Rights, secret: u64) -> Result<Self> {
        let depth = self.depth();
        if depth == 0 {
            return Ok(Self::OUTERMOST);
        }
        let trusted = self.sealed(secret) == self;
        let mut word = if trusted { self.0 } else { self.0 | SAVED };
        if depth <= LEVELS {
            let shift = 14 + 2 * depth;
            word = word & !(3 << shift) | (current as u64) << shift;
        } else if current != wanted || depth == DEPTH {
            return Err(Error::TooDeep);
        }
        Ok(Self(word + 1).sealed(secret))
    }

    /// One level less, and its rights if they are not the process's. The depth is not 0.
    #[inline]
    pub(crate) fn pop(self, current: Rights, secret: u64) -> (Self, Option<Rights>) {
        let depth = self.depth() - 1;
        if depth == 0 {
            return (Self::NONE, None);
        }
        if self.sealed(secret) != self {
            return (Self(depth).voided(secret), None);
        }
        let rights = if depth > LEVELS {
            Some(current)
        } else {
            let saved = self.0 >> (14 + 2 * depth) & 3;
            (saved != COMMON).then(|| Rights::decode(saved))
        };
        (Self(self.0 - 1).sealed(secret), rights)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: u64 = 0x9e37_79b9_7f4a_7c15;

    fn read_within_read() -> Hold {
        let outer = Hold(0).push(Rights::None, Rights::Read, SECRET).unwrap();
        outer.push(Rights::Read, Rights::Read, SECRET).unwrap()
    }

    #[test]
    fn an_intact_hold_restores_the_outer_rights() {
        let (outer, rights) = read_within_read().pop(Rights::Read, SECRET);
        assert_eq!(rights, Some(Rights::Read));
        assert_eq!(outer.pop(Rights::Read, SECRET), (Hold(0), None));
    }

    #[test]
    fn no_overwritten_byte_of_a_hold_grants_rights() {
        let intact = read_within_read();
        for (byte, value) in (0..8).flat_map(|byte| (0..=255).map(move |value| (byte, value))) {
            let mut bytes = intact.0.to_le_bytes();
            bytes[byte] = value;
            let hold = Hold(u64::from_le_bytes(bytes));
            if hold != intact && hold.depth() != 0 {
                assert_eq!(hold.pop(Rights::Write, SECRET).1, None, "{hold:x?}");
            }
        }
    }
}
