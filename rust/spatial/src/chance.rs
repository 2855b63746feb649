// SPDX-License-Identifier: GPL-2.0

//! Canaries and dice. Each allocation takes one of each, so both cost a multiplication. They hold
//! against whoever cannot read the kernel's memory.

use ironheap_base::Address;

/// The secret from which every canary follows.
#[derive(Clone, Copy, Debug)]
pub struct Canaries {
    mask: u64,
    factor: u64,
}

impl Canaries {
    /// From two random words.
    pub const fn new([mask, factor]: [u64; 2]) -> Self {
        Self {
            mask,
            factor: factor | 1,
        }
    }

    /// The canary of the object at this address, lowest byte first.
    ///
    /// Its first byte is even and above 127, so that no terminator, no ASCII and no -1 can pass for
    /// it. Its second is zero, and ends a string that has lost its own terminator.
    #[inline(always)]
    pub fn of(&self, object: Address) -> u64 {
        // The high bits of a product are the best, and a short canary has only its first bytes.
        let mixed = (object.0 as u64 ^ self.mask).wrapping_mul(self.factor);
        mixed.rotate_left(8) & !0xff01 | 0x80
    }
}

/// What a CPU adds to its random count for each throw of the dice. It is odd.
pub const DICE_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// The throw for a count: the two halves of a square-like product, folded together.
#[inline(always)]
pub fn dice(count: u64) -> u32 {
    let product = u128::from(count).wrapping_mul(u128::from(count ^ 0xd6e8_feb8_6659_fd93));
    (product >> u64::BITS) as u32 ^ (product >> u32::BITS) as u32
}
