// SPDX-License-Identifier: GPL-2.0

//! Protected objects that wait for a grace period. The platform's own queue would have to write to
//! them, and a queue in ordinary memory could be made to release a live one.

use core::ptr::{self, NonNull};
use ironheap_base::{Cell, Locked, RawLock, Store};

/// The link in an object that is waiting.
#[repr(transparent)]
pub struct Plot<S>(Cell<*mut Plot<S>, S>);

impl<S: Store> Default for Plot<S> {
    fn default() -> Self {
        Self(Cell::new(ptr::null_mut()))
    }
}

struct Batches<S> {
    /// Buried before the grace period under way began. Empty exactly when there is none.
    ageing: Plot<S>,
    /// Buried since.
    waiting: Plot<S>,
}

/// # Invariants
///
/// Each batch is a list of plots that are the graveyard's alone.
pub struct Graveyard<S, L>(Locked<Batches<S>, L>);

impl<S: Store, L: RawLock> Default for Graveyard<S, L> {
    fn default() -> Self {
        Self(Locked::new(Batches {
            ageing: Plot::default(),
            waiting: Plot::default(),
        }))
    }
}

impl<S: Store, L: RawLock> Graveyard<S, L> {
    /// Adds an object, and says whether the caller must start a grace period.
    ///
    /// # Safety
    ///
    /// The plot is in no graveyard, and is not used until [`Graveyard::exhume`] gives it back.
    #[must_use]
    pub unsafe fn bury(&self, plot: NonNull<Plot<S>>) -> bool {
        let batches = self.0.lock();
        let is_first = batches.ageing.0.get().is_null();
        let batch = if is_first {
            &batches.ageing
        } else {
            &batches.waiting
        };
        // SAFETY: The caller vouches for the plot.
        unsafe { plot.as_ref() }.0.set(batch.0.get());
        batch.0.set(plot.as_ptr());
        is_first
    }

    /// Passes on the objects whose grace period has ended, and says whether the caller must start
    /// another. It is called once for each that was started.
    #[must_use]
    pub fn exhume(&self, mut release: impl FnMut(NonNull<Plot<S>>)) -> bool {
        let batches = self.0.lock();
        let (mut aged, next) = (batches.ageing.0.get(), batches.waiting.0.get());
        batches.ageing.0.set(next);
        batches.waiting.0.set(ptr::null_mut());
        drop(batches);
        while let Some(plot) = NonNull::new(aged) {
            // SAFETY: By the type's invariants, and the list is now this call's alone.
            aged = unsafe { plot.as_ref() }.0.get();
            release(plot);
        }
        !next.is_null()
    }
}
