// SPDX-License-Identifier: GPL-2.0

//! Asking for blocks until one has a clean alias.

use crate::{NoAlias, LARGEST_SMALL_ORDER};
use ironheap_base::{Address, Block, Effort};

/// Returns the first block from `alloc` that `map` gives an alias, at that alias. The others go to
/// `release` at the end: any earlier, `alloc` would offer them again.
///
/// # Safety
///
/// A block from `alloc` is the caller's alone, and can be written at its base.
#[inline(always)]
pub unsafe fn first_with_alias(
    mut effort: Effort,
    may_fail: bool,
    mut alloc: impl FnMut(Effort) -> Option<Block>,
    mut map: impl FnMut(&Block, Effort) -> Result<Address, NoAlias>,
    mut release: impl FnMut(Block),
) -> Option<Block> {
    // Each holds the one before.
    let mut passed_over: Option<Block> = None;
    let found = loop {
        let Some(block) = alloc(effort) else {
            break None;
        };
        let why = match map(&block, effort) {
            Ok(base) => break Some(Block { base, ..block }),
            Err(why) => why,
        };
        // A large request that can do without must not push anything out of memory for this.
        if may_fail && block.order > LARGEST_SMALL_ORDER {
            effort = Effort::Opportunistic;
        }
        // SAFETY: Nobody else has the block, which is at least an aligned page.
        unsafe { (block.base.0 as *mut Option<Block>).write(passed_over) };
        passed_over = Some(block);
        if why == NoAlias::OutOfMemory {
            break None;
        }
    };
    while let Some(block) = passed_over {
        // SAFETY: It still holds what was written above.
        passed_over = unsafe { (block.base.0 as *const Option<Block>).read() };
        release(block);
    }
    found
}
