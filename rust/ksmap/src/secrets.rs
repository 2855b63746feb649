// SPDX-License-Identifier: GPL-2.0

//! What vouches for words that change too often to lie behind the gate.
//!
//! Such a word is kept with, or as, a value that depends on secrets of this boot and on where it
//! lies. A write that does not know them can spoil the value, but cannot make a valid one, and
//! neither can a copy of another's. This is no cryptography: whoever can read such values can
//! usually read the secrets too.

use ironheap_base::Address;

/// The secrets of one boot.
pub struct Secrets {
    keys: [usize; 2],
    /// What one reference adds to a coded count. It is odd.
    pub(crate) step: usize,
    /// Its product with `step` is one.
    pub(crate) inverse: usize,
}

/// Marks an object as live credentials, and differs for each that comes at its address. Read as a
/// signed number it is positive, which is all that Linux asks of `usage`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(pub usize);

impl Secrets {
    /// Three random words make them.
    pub const fn new(random: [usize; 3]) -> Self {
        let step = random[2] | 1;
        // Each of Newton's steps doubles the three bits that are right at first.
        let (mut inverse, mut bits) = (step, 3);
        while bits < usize::BITS {
            inverse = inverse.wrapping_mul(2usize.wrapping_sub(step.wrapping_mul(inverse)));
            bits *= 2;
        }
        Self {
            keys: [random[0], random[1]],
            step,
            inverse,
        }
    }

    /// The seal of `holder` on `value`. Both halves of the product count, so each bit of either
    /// changes all of it.
    #[inline(always)]
    pub fn seal(&self, holder: Address, value: usize) -> usize {
        let [a, b] = [holder.0 ^ self.keys[0], value ^ self.keys[1]].map(|it| it as u128);
        let product = a.wrapping_mul(b);
        product as usize ^ (product >> usize::BITS) as usize
    }

    /// A tag for the credentials at `cred`.
    #[inline(always)]
    pub fn tag(&self, cred: Address, nonce: u32) -> Tag {
        let high = (nonce >> 1 | 1) as usize;
        Tag(high << u32::BITS | self.seal(cred, high) as u32 as usize)
    }

    /// Whether `tag` is one for `cred`. Zero never is.
    #[inline(always)]
    pub fn is_tag_of(&self, tag: Tag, cred: Address) -> bool {
        let high = tag.0 >> u32::BITS;
        high != 0 && self.seal(cred, high) as u32 == tag.0 as u32
    }
}
