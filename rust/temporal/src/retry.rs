// SPDX-License-Identifier: GPL-2.0

//! Asking for blocks until one has a clean alias.

use crate::raw::blocks::{Frames, Supply};
use crate::windows::{NoAlias, LARGEST_SMALL_ORDER};
use ironheap_base::{Address, Block, Effort};

/// Returns the first block of `supply` that `map` gives an alias, at that alias.
#[inline(always)]
pub fn first_with_alias(
    mut supply: Supply<impl FnMut(Effort) -> Option<Block>, impl FnMut(Block)>,
    mut effort: Effort,
    may_fail: bool,
    mut map: impl FnMut(Frames, Effort) -> Result<Address, NoAlias>,
) -> Option<Block> {
    loop {
        let block = supply.take(effort)?;
        let why = match map(block.frames(), effort) {
            Ok(alias) => return Some(block.at(alias)),
            Err(why) => why,
        };
        // A large request that can do without must not push anything out of memory for this.
        if may_fail && block.frames().order() > LARGEST_SMALL_ORDER {
            effort = Effort::Opportunistic;
        }
        supply.set_aside(block);
        if why == NoAlias::OutOfMemory {
            return None;
        }
    }
}
