// SPDX-License-Identifier: GPL-2.0

//! Where pages come from.

use crate::address::{Address, Frame, Node, PAGE_SIZE};

/// The order of the largest block.
pub const MAX_ORDER: u8 = 10;

/// `2^order` pages, contiguous both physically and virtually. Whoever holds it owns them.
#[derive(Debug)]
pub struct Block {
    /// Where the first page is mapped. It is aligned to the block's size.
    pub base: Address,
    /// The first page.
    pub frame: Frame,
    /// The base-2 logarithm of the number of pages.
    pub order: u8,
    /// The node that the pages are on.
    pub node: Node,
    /// Whether the pages came from the reserves, which are for those who free memory.
    pub from_reserves: bool,
}

impl Block {
    /// The block's size.
    pub const fn bytes(&self) -> usize {
        PAGE_SIZE << self.order
    }

    /// The order of the smallest block that holds `bytes`, if any does.
    pub fn order_for(bytes: usize) -> Option<u8> {
        let pages = bytes.div_ceil(PAGE_SIZE).checked_next_power_of_two()?;
        let order = pages.trailing_zeros() as u8;
        (order <= MAX_ORDER).then_some(order)
    }
}

/// What a block is for.
#[derive(Clone, Copy, Debug)]
pub enum Purpose<Owner> {
    /// The metadata store.
    Metadata,
    /// A slab of one of `owner`'s caches.
    Slab {
        /// Whose cache it is.
        owner: Owner,
        /// How many objects the slab holds.
        objects: u16,
    },
    /// One object that is too large for any slab.
    Large,
}

/// Which node a block should be on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Wherever the task's memory policy says.
    Anywhere,
    /// On this node, or else on another if the request allows that.
    Prefer(Node),
    /// On this node or not at all.
    Only(Node),
}

/// How hard to try for a block. No effort goes beyond what the request allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Only what is free now. Failure is silent.
    Opportunistic,
    /// The same, but have memory reclaimed in the background.
    Modest,
    /// Also sleep and reclaim, but have no task killed. Failure is silent.
    Patient,
    /// All that the request allows: sleeping, reclaim, the reserves.
    Full,
}

/// Hands out blocks and takes them back, in any context.
///
/// A release that must wait is held back by its caller for a *grace period*, which ends after
/// every [`crate::Cpus::Pin`] and every lock-free reader of objects that existed at its start.
///
/// # Safety
///
/// - A block from [`PageSource::alloc`] has the order asked for, and is the caller's alone until
///   it is released. One for [`Purpose::Metadata`] can be read at its base and written through
///   the platform's [`crate::Store`].
/// - [`PageSource::frame_of`] gives the right frame for every address in a block, but for those that
///   its user has another way to find.
/// - [`PageSource::nodes`] never changes, and is above every node that the platform names.
pub unsafe trait PageSource {
    /// What the caller of an allocation allows, such as whether it may sleep.
    type Request: Copy;

    /// What the platform knows of a cache. It lies in the metadata store.
    type Owner: Copy;

    /// How many nodes there can ever be, at most [`Node::LIMIT`].
    fn nodes() -> usize;

    /// The frame behind `address`. For one that is in no block, any frame will do.
    fn frame_of(address: Address) -> Frame;

    /// Gets a block. Never called with a lock held.
    fn alloc(
        purpose: Purpose<Self::Owner>,
        order: u8,
        placement: Placement,
        effort: Effort,
        request: Self::Request,
    ) -> Option<Block>;

    /// Takes a block back. It must not sleep. Never called with a lock held.
    ///
    /// # Safety
    ///
    /// `block` came from [`PageSource::alloc`] for `purpose`, and is not used again.
    unsafe fn release(purpose: Purpose<Self::Owner>, block: Block);

    /// Whether `request` may be served from a block that came from the reserves.
    fn may_use_reserves(request: Self::Request) -> bool;

    /// The node that the task's memory policy picks for its next block.
    fn policy_node() -> Node;

    /// Whether `request` may be served from `node`, which is not the one that it prefers.
    fn may_fall_back_to(node: Node, request: Self::Request) -> bool;

    /// Starts a grace period, whose end the platform reports to whoever holds the blocks. It must
    /// not sleep. Never called with a lock held.
    ///
    /// # Safety
    ///
    /// The caller is that holder, and the end of the last period has been reported.
    unsafe fn start_grace_period();

    /// Sleeps until the end of the grace period under way, if there is one, has been reported.
    fn wait_for_grace_period();
}
