// SPDX-License-Identifier: GPL-2.0

//! What was found in place of a red zone, poison or zeros. It often tells who wrote it.

use core::fmt;

const MOST_BYTES: usize = 8;

/// The first bytes of the damage, and where they lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage {
    offset: isize,
    bytes: [u8; MOST_BYTES],
    count: usize,
}

impl Damage {
    /// Looks at `found`, which is `offset` bytes from its object's start and should all be `mark`.
    pub fn find(found: &[u8], offset: isize, mark: u8) -> Option<Self> {
        let first = found.iter().position(|&byte| byte != mark)?;
        let last = found.iter().rposition(|&byte| byte != mark)?;
        let mut damage = Self {
            offset: offset + first as isize,
            bytes: [0; MOST_BYTES],
            count: 0,
        };
        for (to, &from) in damage.bytes.iter_mut().zip(found.get(first..=last)?) {
            *to = from;
            damage.count += 1;
        }
        Some(damage)
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at offset {}:", self.offset)?;
        (self.bytes.iter().take(self.count)).try_for_each(|byte| write!(f, " {byte:02x}"))
    }
}
