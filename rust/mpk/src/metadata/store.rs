// SPDX-License-Identifier: MIT OR Apache-2.0

//! Values in metadata pages, and how each backend writes them.

use super::lock::Guard;
use super::root::ROOT;
use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::pkru::Change;
use crate::protection::Rights;
use crate::sys::{helper, Pages, PAGE};
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::Range;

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
        // SAFETY: Readers hold the lock, or come after the only write. It is volatile because the
        // kernel may have written it.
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
    pub(crate) fn new(store: &Store, len: usize, fill: impl FnOnce(&mut [T])) -> Result<Self> {
        let pages = Pages::allocate(len * size_of::<T>())?;
        // SAFETY: The pages are new and large enough, and zeros are valid.
        fill(unsafe { std::slice::from_raw_parts_mut(pages.start as *mut T, len) });
        let array = Self {
            start: pages.start,
            len,
            of: PhantomData,
        };
        if let Err(error) = store.seal(pages) {
            // SAFETY: Nobody has seen it.
            unsafe { array.free() };
            return Err(error);
        }
        Ok(array)
    }

    pub(crate) fn fields(self, _: &Store) -> &[Field<T>] {
        if self.len == 0 {
            return &[];
        }
        // SAFETY: The pages stay mapped until `free`, after which no copy of the array is used.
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
            // SAFETY: The array is not used again. At the limit of mappings, the pages may stay.
            let _ = unsafe { Pages { start, len }.unmap() };
        }
    }
}

/// The lock, and the way to write metadata that it allows.
pub(crate) struct Store {
    pub(crate) backend: Backend,
    _guard: Guard,
}

impl Store {
    /// Fails if the library has not started.
    #[inline]
    pub(super) fn under(guard: Guard) -> Result<Self> {
        Ok(Self {
            backend: ROOT.backend().ok_or(Error::NotInitialised)?,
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
            // SAFETY: The fields are metadata, we hold the lock, and there is one for each value.
            Backend::Helper => unsafe { helper::write(to, values) },
            Backend::Signals => with_metadata_open(copy, Change::default()),
            Backend::Mprotect => copy(),
        }
    }
}

/// Makes the change `then` with the write to PKRU that closes the metadata.
#[inline(always)]
pub(super) fn with_metadata_open(store: impl FnOnce(), then: Change) {
    let key = ROOT.metadata_key();
    Change::new(key, Rights::Write).apply();
    store();
    Change::new(key, Rights::Read).and(then).apply();
}
