// SPDX-License-Identifier: GPL-2.0

//! Places in memory.

/// The base-2 logarithm of [`PAGE_SIZE`].
pub const PAGE_SHIFT: u32 = 12;

/// The bytes in a page.
pub const PAGE_SIZE: usize = 1 << PAGE_SHIFT;

/// A virtual address. It is a number and not a pointer, as the allocator never looks into objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Address(pub usize);

impl Address {
    /// The address `bytes` further on.
    #[inline(always)]
    pub const fn plus(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    /// The distance from `base`. It wraps, so an address below `base` is very far away.
    #[inline(always)]
    pub const fn offset_from(self, base: Self) -> usize {
        self.0.wrapping_sub(base.0)
    }
}

/// The number of a physical page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frame(pub usize);

/// A NUMA node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node(pub u16);

impl Node {
    /// The most nodes that a machine can have.
    pub const LIMIT: usize = 1024;
}
