// SPDX-License-Identifier: GPL-2.0

//! The one task that may change and commit new credentials.

use ironheap_base::{Cell, Store, WritesAnywhere};

/// Set while the credentials wait for another task to finish them.
const HANDED_OVER: usize = 1 << 63;

/// That task's serial number, which no other task ever has, and whose top bit is clear.
#[repr(transparent)]
pub struct Author<S>(Cell<usize, S>);

impl<S: WritesAnywhere> Default for Author<S> {
    fn default() -> Self {
        Self(Cell::new(0))
    }
}

impl<S: Store> Author<S> {
    /// Names the task that prepares the credentials.
    pub fn set(&self, serial: usize) {
        self.0.set(serial)
    }

    /// Whether it is that task.
    pub fn is(&self, serial: usize) -> bool {
        self.0.get() & !HANDED_OVER == serial
    }

    /// Lets one other task take over. Only the author can.
    #[must_use]
    pub fn hand_over(&self, serial: usize) -> bool {
        let is_author = self.is(serial);
        if is_author {
            self.0.set(serial | HANDED_OVER);
        }
        is_author
    }

    /// Makes that task the author, if it is the first to ask since [`Author::hand_over`].
    #[must_use]
    pub fn take_over(&self, serial: usize) -> bool {
        let old = self.0.get();
        old & HANDED_OVER != 0 && self.0.compare_and_swap(old, serial)
    }
}
