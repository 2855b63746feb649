// SPDX-License-Identifier: MIT OR Apache-2.0

//! The library's one lock, and the writes to metadata that it allows.

use super::{Live, Tag, ROOT};
use crate::pkru::{Change, Key};
use crate::protection::Rights;
use crate::sync::helper;
use crate::sys::{Pages, PAGE};
use crate::{thread, Backend, Error, Result};
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::compiler_fence;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

/// # Safety
///
/// All zeros is a value of the type.
pub(crate) unsafe trait Plain: Copy {}

/// How many fields one write takes.
const BATCH: usize = 32;

/// A value in metadata pages; there is no way to make one elsewhere.
#[repr(transparent)]
pub(crate) struct Field<T>(UnsafeCell<T>);

// SAFETY: It is written under the lock, and read under it or after its only write.
unsafe impl<T: Send> Sync for Field<T> {}

impl<T: Copy> Field<T> {
    pub(crate) fn get(&self) -> T {
        // SAFETY: See `Sync`. It is volatile because the kernel may have written it.
        unsafe { self.0.get().read_volatile() }
    }
}

/// Metadata pages that hold `len` values. All zeros is an empty one.
#[derive(Clone, Copy)]
pub(crate) struct Array<T> {
    start: usize,
    len: usize,
    of: PhantomData<T>,
}

impl<T: Plain> Array<T> {
    /// `fill` gets the zeroed values before they are protected.
    pub(crate) fn new(locked: &Locked, len: usize, fill: impl FnOnce(&mut [T])) -> Result<Self> {
        let pages = Pages::allocate(len * size_of::<T>())?;
        // SAFETY: The pages are new and large enough, and zeros are valid.
        fill(unsafe { std::slice::from_raw_parts_mut(pages.start as *mut T, len) });
        let array = Self {
            start: pages.start,
            len,
            of: PhantomData,
        };
        if let Err(error) = locked.seal(pages) {
            // SAFETY: Nobody has seen it.
            unsafe { array.free() };
            return Err(error);
        }
        Ok(array)
    }

    pub(crate) fn fields(self, _: &Locked) -> &[Field<T>] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: It is mapped, by the contract of `free`.
        unsafe { std::slice::from_raw_parts(self.start as *const Field<T>, self.len) }
    }

    pub(crate) fn bytes(self) -> usize {
        (self.len * size_of::<T>()).next_multiple_of(PAGE)
    }

    /// # Safety
    ///
    /// No copy of the array, nor its fields, may be used afterwards.
    pub(crate) unsafe fn free(self) {
        let (start, len) = (self.start, self.bytes());
        if len != 0 {
            // SAFETY: By this function's contract. At the limit of mappings, the pages may stay.
            let _ = unsafe { Pages { start, len }.unmap() };
        }
    }
}

/// glibc's mutex, because a child of `fork` can unlock it.
struct Mutex(UnsafeCell<libc::pthread_mutex_t>);

// SAFETY: A mutex is made to be shared.
unsafe impl Sync for Mutex {}

static MUTEX: Mutex = Mutex(UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER));

/// Proof that this thread holds the lock.
pub(crate) struct Guard(PhantomData<*const ()>);

impl Guard {
    #[inline]
    pub(crate) fn acquire() -> Result<Self> {
        let locking = &thread::local().locking;
        if locking.load(Relaxed) {
            return Err(Error::Reentered);
        }
        locking.store(true, Relaxed);
        compiler_fence(SeqCst);
        // SAFETY: The mutex is initialised, and this thread does not hold it.
        unsafe { libc::pthread_mutex_lock(MUTEX.0.get()) };
        Ok(Self(PhantomData))
    }

    /// # Safety
    ///
    /// This thread has forgotten a guard.
    pub(crate) unsafe fn recover() -> Self {
        Self(PhantomData)
    }
}

impl Drop for Guard {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: This thread holds it.
        unsafe { libc::pthread_mutex_unlock(MUTEX.0.get()) };
        thread::local().locking.store(false, Release);
    }
}

/// The lock, and metadata that this thread can read.
pub(crate) struct Locked {
    pub(crate) live: &'static Live,
    pub(crate) backend: Backend,
    _guard: Guard,
}

impl Locked {
    #[inline]
    pub(crate) fn acquire() -> Result<Self> {
        Self::under(Guard::acquire()?)
    }

    #[inline]
    pub(crate) fn under(guard: Guard) -> Result<Self> {
        let backend = ROOT.backend().ok_or(Error::NotInitialised)?;
        ROOT.keyed();
        Ok(Self {
            // SAFETY: The backend is set after the metadata.
            live: unsafe { ROOT.live() },
            backend,
            _guard: guard,
        })
    }

    /// Makes metadata of ordinary pages.
    pub(crate) fn seal(&self, pages: Pages) -> Result<()> {
        let writable = libc::PROT_READ | libc::PROT_WRITE;
        match self.backend {
            Backend::Helper => pages.protect(libc::PROT_READ, None),
            Backend::Signals => pages.protect(writable, Some(ROOT.metadata_key())),
            Backend::Mprotect => Ok(()),
        }
    }

    pub(crate) fn set<T: Copy>(&self, field: &Field<T>, value: T) {
        self.set_all(std::slice::from_ref(field), &[value]);
    }

    /// Replaces each field by a function of its place and value, in few writes.
    pub(crate) fn rewrite<T: Copy>(&self, fields: &[Field<T>], new: impl Fn(usize, T) -> T) {
        for (number, batch) in fields.chunks(BATCH).enumerate() {
            let mut values = [batch[0].get(); BATCH];
            for (place, (value, field)) in values.iter_mut().zip(batch).enumerate() {
                *value = new(number * BATCH + place, field.get());
            }
            self.set_all(batch, &values[..batch.len()]);
        }
    }

    /// Like `copy_within`.
    pub(crate) fn shift<T: Copy>(&self, fields: &[Field<T>], from: Range<usize>, to: usize) {
        let copy = |done: usize| {
            let batch = &fields[to + done..to + from.len().min(done + BATCH)];
            self.rewrite(batch, |place, _| fields[from.start + done + place].get());
        };
        let batches = (0..from.len()).step_by(BATCH);
        match to < from.start {
            true => batches.for_each(copy),
            false => batches.rev().for_each(copy),
        }
    }

    fn set_all<T: Copy>(&self, fields: &[Field<T>], values: &[T]) {
        assert_eq!(fields.len(), values.len());
        let to = UnsafeCell::raw_get(fields.as_ptr().cast::<UnsafeCell<T>>());
        // SAFETY: The fields are cells in metadata, we hold the lock, and the lengths agree.
        let copy = || unsafe { to.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        match self.backend {
            // SAFETY: As above.
            Backend::Helper => unsafe { helper::write(to, values) },
            Backend::Signals => with_metadata_open(copy, Change::default()),
            Backend::Mprotect => copy(),
        }
    }

    /// Stores a tag, and gives its rights to this thread alone.
    #[inline(always)]
    pub(crate) fn set_own_tag(&self, key: Key, tag: Tag) {
        let word = &self.live.tags[key.index()];
        let change = Change::new(key, tag.rights());
        if self.backend == Backend::Helper {
            // SAFETY: It is metadata. A reader that sees half of it fails to switch, or is reset
            // before the key has pages again.
            unsafe { helper::write(word.as_ptr(), &[tag.0]) };
            change.apply();
        } else {
            let store = || {
                word.store(tag.0, Release);
                count_change(self.live, key);
            };
            with_metadata_open(store, change);
        }
    }

    /// For the metadata's own key, which has no tag.
    pub(crate) fn count_change(&self, key: Key) {
        with_metadata_open(|| count_change(self.live, key), Change::default());
    }
}

#[inline(always)]
fn count_change(live: &Live, key: Key) {
    let changes = live.changes.load(Relaxed) + 1;
    live.changed_at[key.index()].store(changes, Release);
    live.changes.store(changes, Release);
}

/// Makes the change `then` with the write to PKRU that closes the metadata.
#[inline(always)]
fn with_metadata_open(store: impl FnOnce(), then: Change) {
    let key = ROOT.metadata_key();
    Change::new(key, Rights::Write).apply();
    store();
    Change::new(key, Rights::Read).and(then).apply();
}
