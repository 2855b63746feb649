// SPDX-License-Identifier: GPL-2.0

//! The record through which wrappers and the mover take a stack and give it back.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The slots of a CPU's pool.
pub const STACKS_PER_CPU: usize = 4;
/// The size of a stack.
pub const STACK_PAGES: usize = 4;

/// What wrappers read. Each has a cache line of its own.
#[repr(C, align(64))]
pub struct Stack {
    /// Zero, or the bits below.
    pub state: AtomicUsize,
    /// The address of its last word.
    pub top: AtomicUsize,
}

impl Stack {
    /// A wrapper takes a stack by being the one to set this bit.
    pub const BUSY: usize = 1;
    /// It gives the stack back by storing this.
    pub const USED: usize = 2;

    pub(crate) fn is_used(&self) -> bool {
        self.state.load(Relaxed) == Self::USED
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.state.load(Relaxed) & Self::BUSY != 0
    }
}
