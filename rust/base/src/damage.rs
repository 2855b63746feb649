// SPDX-License-Identifier: GPL-2.0

//! What was found in place of a red zone, poison, a canary or zeros. It often tells who wrote it.

use core::fmt;

const MOST_BYTES: usize = 8;

/// The first bytes of the damage, and where they lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Damage {
    offset: isize,
    bytes: [u8; MOST_BYTES],
    count: usize,
}

impl Damage {
    /// Looks at `found`, which is `offset` bytes from its object's start and should all be `mark`.
    pub fn find(found: &[u8], offset: isize, mark: u8) -> Option<Self> {
        Self::among((offset..).zip(found).map(|(at, &byte)| (at, byte, mark)))
    }

    /// Looks at bytes in a row, each given by its offset, its value and what that should be.
    pub fn among(bytes: impl Iterator<Item = (isize, u8, u8)>) -> Option<Self> {
        let mut damage = None::<Self>;
        let mut bytes = bytes.skip_while(|(_, found, expected)| found == expected);
        for (index, (offset, found, expected)) in bytes.by_ref().take(MOST_BYTES).enumerate() {
            let damage = damage.get_or_insert(Self {
                offset,
                ..Self::default()
            });
            *damage.bytes.get_mut(index)? = found;
            if found != expected {
                damage.count = index + 1;
            }
        }
        let mut damage = damage?;
        if bytes.any(|(_, found, expected)| found != expected) {
            damage.count = MOST_BYTES;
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
