// SPDX-License-Identifier: GPL-2.0

//! The order of a new slab's slots.

/// Picks the slot after which slot `index` enters the free list: a random one of those before it,
/// or `index` itself, which stands for the head. That makes every order equally likely. Without a
/// `state`, it is always the head.
///
/// This steps a 64-bit linear congruential generator, and scales its high half. Each slab has a
/// seed of its own, so the order of one says nothing of another's.
#[inline(always)]
pub(crate) fn predecessor(state: &mut Option<u64>, index: u16) -> u16 {
    let Some(state) = state else {
        return index;
    };
    *state = state.wrapping_mul(0xd134_2543_de82_ef95).wrapping_add(1);
    ((*state >> 32).wrapping_mul(index.wrapping_add(1).into()) >> 32) as u16
}
