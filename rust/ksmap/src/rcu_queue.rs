// SPDX-License-Identifier: GPL-2.0

//! Protected objects that wait for a grace period. The platform's own queue would have to write to
//! them, and a queue in ordinary memory could be made to release a live one.

use crate::raw::for_store::ForStore;
use crate::raw::list::{ListPair, Unlinked, Which};
use crate::raw::lock::Interrupts;
use ironheap_base::Store;

/// Queued before the grace period under way began. It is empty exactly when there is none.
const CURRENT: Which = Which::Front;
/// Queued since.
const NEXT: Which = Which::Back;

/// The objects, in two batches.
pub struct RcuQueue<S: Store, I>(ListPair<S, I>);

impl<S: Store, I: Interrupts> RcuQueue<S, I> {
    /// An empty queue.
    pub fn new(for_store: &ForStore<S>) -> Self {
        Self(ListPair::new(for_store))
    }

    /// Adds an object, and says whether the caller must start a grace period.
    #[must_use]
    pub fn push(&self, object: Unlinked<S>) -> bool {
        let mut batches = self.0.lock();
        let is_first = batches.is_empty(CURRENT);
        batches.push(if is_first { CURRENT } else { NEXT }, object);
        is_first
    }

    /// Passes on the objects that waited for that grace period, and says whether the caller must
    /// start another. It is called once for each that was started.
    #[must_use]
    pub fn grace_period_ended(&self, release: impl FnMut(Unlinked<S>)) -> bool {
        let mut batches = self.0.lock();
        let (ready, has_more) = (batches.shift(), !batches.is_empty(CURRENT));
        drop(batches);
        ready.for_each(release);
        has_more
    }
}
