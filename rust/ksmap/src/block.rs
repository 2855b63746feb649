// SPDX-License-Identifier: GPL-2.0

//! The unit in which protected memory grows and shrinks.

use ironheap_base::PAGE_SIZE;

/// The order of a block. What is taken from one is smaller.
pub const BLOCK_ORDER: u8 = 9;

/// The size of a block.
pub const BLOCK_BYTES: usize = PAGE_SIZE << BLOCK_ORDER;

/// The most blocks that one buddy can have.
pub const MAX_BLOCKS: usize = 8192;
