// SPDX-License-Identifier: GPL-2.0

//! The names of caches.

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
