// SPDX-License-Identifier: GPL-2.0

//! A workqueue that its module waits for.

use crate::alloc::{AllocError, Flags};
use crate::error::{to_result, Result};
use crate::str::CStr;
use crate::workqueue::{Queue, RawWorkItem};
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering::Acquire};

/// An unbound workqueue in a `static`. It is made at its first use.
///
/// Nothing keeps a module loaded while its work is on one of the system's queues. A module with
/// this one is not unloaded until the queue is empty, however its work and its RCU callbacks start
/// each other. So work that always queues itself again must stop when the module is dropped.
///
/// # Examples
///
/// A share or a pinned box is a work item, as one of an `Arc` or a `KBox` is:
///
/// ```
/// use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
/// use kernel::c_str;
/// use kernel::ironheap::{CacheArc, CacheBox, CacheOptions, Counted, StaticCache, StaticQueue};
/// use kernel::workqueue::{impl_has_work, new_work, Work, WorkItem};
///
/// #[pin_data]
/// struct Total {
///     sum: AtomicU32,
///     #[pin]
///     double: Work<Self>,
/// }
///
/// #[pin_data]
/// struct Addition {
///     total: CacheArc<Total>,
///     #[pin]
///     work: Work<Self>,
/// }
///
/// impl_has_work! {
///     impl HasWork<Self> for Total { self.double }
///     impl HasWork<Self> for Addition { self.work }
/// }
///
/// impl WorkItem for Total {
///     type Pointer = CacheArc<Self>;
///
///     fn run(this: CacheArc<Self>) {
///         this.sum.fetch_add(this.sum.load(Relaxed), Relaxed);
///     }
/// }
///
/// impl WorkItem for Addition {
///     type Pointer = Pin<CacheBox<Self>>;
///
///     fn run(this: Pin<CacheBox<Self>>) {
///         this.total.sum.fetch_add(3, Relaxed);
///     }
/// }
///
/// static TOTALS: StaticCache<Counted<Total>> =
///     StaticCache::new(c_str!("doc_total"), CacheOptions::new());
/// static ADDITIONS: StaticCache<Addition> =
///     StaticCache::new(c_str!("doc_addition"), CacheOptions::new());
/// static QUEUE: StaticQueue = StaticQueue::new(c_str!("doc_queue"));
///
/// let init = try_pin_init!(Total { sum: AtomicU32::new(1), double <- new_work!() });
/// let total = CacheArc::pin_init(TOTALS.get()?, init, GFP_KERNEL)?;
/// let share = total.clone();
/// let init = try_pin_init!(Addition { total: share, work <- new_work!() });
///
/// let queue = QUEUE.get()?;
/// queue.enqueue(CacheBox::pin_init(ADDITIONS.get()?, init, GFP_KERNEL)?);
/// queue.flush();
/// assert!(queue.enqueue(total.clone()).is_ok());
/// queue.flush();
/// assert_eq!(total.sum.load(Relaxed), 8);
/// assert!(CacheArc::into_unique_or_drop(total).is_some());
/// # Ok::<(), Error>(())
/// ```
pub struct StaticQueue {
    queue: ModuleQueue,
    name: &'static CStr,
}

impl StaticQueue {
    /// Describes a queue whose workers show this `name`.
    pub const fn new(name: &'static CStr) -> Self {
        let queue = ModuleQueue(AtomicPtr::new(ptr::null_mut()));
        Self { queue, name }
    }

    /// The queue. Once a call has succeeded, the others neither sleep nor fail.
    ///
    /// # Examples
    ///
    /// One that is no `static` is refused, as no module would wait for it:
    ///
    /// ```
    /// use kernel::c_str;
    /// use kernel::ironheap::StaticQueue;
    ///
    /// let queue = KBox::into_raw(KBox::new(StaticQueue::new(c_str!("doc_heap")), GFP_KERNEL)?);
    /// // SAFETY: The box has been leaked, and a refusal keeps no reference.
    /// assert_eq!(unsafe { &*queue }.get().err(), Some(EINVAL));
    /// // SAFETY: It is from a box, and is no longer borrowed.
    /// drop(unsafe { KBox::from_raw(queue) });
    /// # Ok::<(), Error>(())
    /// ```
    pub fn get(&'static self) -> Result<&'static ModuleQueue> {
        if self.queue.0.load(Acquire).is_null() {
            let (home, name) = (self.queue.0.as_ptr(), self.name.as_char_ptr());
            // SAFETY: `home` lasts as long as its module, and the name is a string.
            to_result(unsafe { bindings::ironheap_create_static_queue(home, name) })?;
        }
        // INVARIANT: C has filled it in, and never changes it again.
        Ok(&self.queue)
    }
}

/// The queue of a [`StaticQueue`].
///
/// # Invariants
///
/// Once a reference to it has been given out, it points to a queue that lasts as long as it does.
pub struct ModuleQueue(AtomicPtr<bindings::workqueue_struct>);

impl ModuleQueue {
    /// The same as [`Queue::enqueue`].
    pub fn enqueue<W, const ID: u64>(&self, item: W) -> W::EnqueueOutput
    where
        W: RawWorkItem<ID> + Send + 'static,
    {
        self.add(|queue| queue.enqueue(item))
    }

    /// The same as [`Queue::try_spawn`].
    ///
    /// # Examples
    ///
    /// ```
    /// use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
    /// use kernel::c_str;
    /// use kernel::ironheap::StaticQueue;
    ///
    /// static QUEUE: StaticQueue = StaticQueue::new(c_str!("doc_spawn"));
    /// static HAS_RUN: AtomicBool = AtomicBool::new(false);
    ///
    /// QUEUE.get()?.try_spawn(GFP_KERNEL, || HAS_RUN.store(true, Relaxed))?;
    /// QUEUE.get()?.flush();
    /// assert!(HAS_RUN.load(Relaxed));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn try_spawn(
        &self,
        flags: Flags,
        func: impl FnOnce() + Send + 'static,
    ) -> Result<(), AllocError> {
        self.add(|queue| queue.try_spawn(flags, func))
    }

    /// Sleeps until all work that has been queued by now has run. That work must not call it.
    pub fn flush(&self) {
        // SAFETY: By the type's invariants.
        unsafe { bindings::__flush_workqueue(self.0.load(Acquire)) }
    }

    /// All work is added this way, so that the module knows to wait for it.
    fn add<R>(&self, add: impl FnOnce(&Queue) -> R) -> R {
        // SAFETY: By the type's invariants.
        let output = add(unsafe { Queue::from_raw(self.0.load(Acquire)) });
        // SAFETY: It only compares the address.
        unsafe { bindings::ironheap_note_deferral(ptr::from_ref(self).cast()) };
        output
    }
}
