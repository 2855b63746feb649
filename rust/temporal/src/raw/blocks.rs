// SPDX-License-Identifier: GPL-2.0

//! Blocks on their way to an alias.

use ironheap_base::{Address, Block, Effort, Frame};

/// The frames of one block, which may be given an alias.
///
/// # Invariants
///
/// The holder owns them. They are aligned to their size, and lie below the size of a window.
pub struct Frames {
    first: Frame,
    order: u8,
}

impl Frames {
    /// # Safety
    ///
    /// The `2^order` frames from `first` meet the type's invariants.
    #[inline(always)]
    pub unsafe fn new(first: Frame, order: u8) -> Self {
        Self { first, order }
    }

    /// The first of them.
    #[inline(always)]
    pub fn first(&self) -> Frame {
        self.first
    }

    /// The base-2 logarithm of their number.
    #[inline(always)]
    pub fn order(&self) -> u8 {
        self.order
    }
}

/// An alias that may be made clean without a scan.
///
/// # Invariants
///
/// [`crate::Windows::map`] gave it for that order, and no copy of its address remains.
pub struct UnusedAlias(Address, u8);

impl UnusedAlias {
    /// # Safety
    ///
    /// The alias meets the type's invariants.
    #[inline(always)]
    pub unsafe fn new(address: Address, order: u8) -> Self {
        Self(address, order)
    }

    #[inline(always)]
    pub(crate) fn into_parts(self) -> (Address, u8) {
        (self.0, self.1)
    }
}

/// A page allocator, and the blocks that have been taken from it and set aside. Those go back when
/// this is dropped: any earlier, it would offer them again.
///
/// # Invariants
///
/// A block from `alloc` is the holder's alone, and can be written at its base. Each block that has
/// been set aside holds the one before it there.
pub struct Supply<A, R: FnMut(Block)> {
    alloc: A,
    release: R,
    set_aside: Option<Block>,
}

/// A block that a [`Supply`] has given.
pub(crate) struct Offered(Block);

impl<A: FnMut(Effort) -> Option<Block>, R: FnMut(Block)> Supply<A, R> {
    /// # Safety
    ///
    /// A block from `alloc` is the holder's alone, is aligned to its size, lies below the size of
    /// a window, and can be written at its base.
    #[inline(always)]
    pub unsafe fn new(alloc: A, release: R) -> Self {
        Self {
            alloc,
            release,
            set_aside: None,
        }
    }

    #[inline(always)]
    pub(crate) fn take(&mut self, effort: Effort) -> Option<Offered> {
        (self.alloc)(effort).map(Offered)
    }

    #[inline(always)]
    pub(crate) fn set_aside(&mut self, Offered(block): Offered) {
        // SAFETY: Nobody else has the block, which is at least an aligned page.
        unsafe { (block.base.0 as *mut Option<Block>).write(self.set_aside.take()) };
        self.set_aside = Some(block);
    }
}

impl<A, R: FnMut(Block)> Drop for Supply<A, R> {
    #[inline(always)]
    fn drop(&mut self) {
        while let Some(block) = self.set_aside.take() {
            // SAFETY: Nobody else has had the block since `set_aside` wrote this.
            self.set_aside = unsafe { (block.base.0 as *const Option<Block>).read() };
            (self.release)(block);
        }
    }
}

impl Offered {
    #[inline(always)]
    pub(crate) fn frames(&self) -> Frames {
        Frames {
            first: self.0.frame,
            order: self.0.order,
        }
    }

    /// The block, as it is seen at its alias.
    #[inline(always)]
    pub(crate) fn at(self, base: Address) -> Block {
        Block { base, ..self.0 }
    }
}
