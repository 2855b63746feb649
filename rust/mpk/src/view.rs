// SPDX-License-Identifier: MIT OR Apache-2.0

//! A thread's access to a group.

use crate::access;
use crate::error::{Error, Result};
use crate::metadata::{Id, Tag};
use crate::pkru::Key;
use std::marker::PhantomData;
use std::ops::{Bound, Deref, Range, RangeBounds};

/// The bytes of a group that this thread has open.
///
/// It is not a `&[u8]`, because that could be sent to a thread that has no access:
///
/// ```compile_fail,E0277
/// let group = mpk::Group::new(4096).unwrap();
/// let guard = group.read().unwrap();
/// let view: &mpk::View = &guard;
/// std::thread::scope(|scope| drop(scope.spawn(move || view.get(0))));
/// ```
// Invariant: this thread can read the bytes, and nobody else writes them.
#[derive(Debug)]
pub struct View {
    start: *mut u8,
    len: usize,
}

// A group is never empty.
#[allow(clippy::len_without_is_empty)]
impl View {
    /// # Safety
    ///
    /// For as long as the view lives, this thread can read the bytes and nobody else writes them.
    pub(crate) unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len }
    }

    /// The size in bytes.
    pub fn len(&self) -> usize {
        self.len
    }

    fn check(&self, offset: usize, len: usize) -> Result<*mut u8> {
        let fits = offset <= self.len && len <= self.len - offset;
        (fits.then(|| self.start.wrapping_add(offset))).ok_or(Error::OutOfBounds)
    }

    fn resolve(&self, range: impl RangeBounds<usize>) -> Result<Range<usize>> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        let fits = start <= end && end <= self.len;
        fits.then_some(start..end).ok_or(Error::OutOfBounds)
    }

    /// The byte at `offset`, if there is one.
    #[inline]
    pub fn get(&self, offset: usize) -> Option<u8> {
        // SAFETY: The byte lies within the group, which this thread has open.
        (self.check(offset, 1).ok()).map(|byte| unsafe { byte.read() })
    }

    /// Fills `buffer` with the bytes from `offset` on.
    #[inline]
    pub fn copy_to(&self, offset: usize, buffer: &mut [u8]) -> Result<()> {
        let from = self.check(offset, buffer.len())?;
        // SAFETY: The range lies within the group, which this thread has open. No safe slice
        // points into a group, so `buffer` does not overlap it.
        unsafe { from.copy_to_nonoverlapping(buffer.as_mut_ptr(), buffer.len()) };
        Ok(())
    }

    /// Copies a range of bytes out of the group.
    pub fn to_vec(&self, range: impl RangeBounds<usize>) -> Result<Vec<u8>> {
        let range = self.resolve(range)?;
        let mut bytes = vec![0; range.len()];
        self.copy_to(range.start, &mut bytes).map(|()| bytes)
    }

    /// The bytes in place, for code that wants a slice.
    ///
    /// # Safety
    ///
    /// No other thread may use the slice.
    pub unsafe fn as_slice(&self) -> &[u8] {
        // SAFETY: Nobody writes the bytes while the view is borrowed, and the slice stays on
        // this thread, which can read them.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

/// One `begin` of this thread. The key and the tag are hints, which save its `end` a search.
#[derive(Debug)]
pub(crate) struct Opening {
    pub(crate) id: Id,
    pub(crate) key: Key,
    pub(crate) tag: Tag,
}

/// Lets this thread read a [`Group`](crate::Group). It cannot leave the thread:
///
/// ```compile_fail,E0277
/// let group = mpk::Group::new(4096).unwrap();
/// let guard = group.read().unwrap();
/// std::thread::scope(|scope| drop(scope.spawn(move || drop(guard))));
/// ```
#[derive(Debug)]
#[must_use = "the group closes when the guard is dropped"]
pub struct ReadGuard<'a> {
    opening: Opening,
    view: View,
    /// The borrow of the group.
    group: PhantomData<&'a ()>,
}

impl ReadGuard<'_> {
    #[inline]
    pub(crate) fn new(opening: Opening, view: View) -> Self {
        let group = PhantomData;
        Self {
            opening,
            view,
            group,
        }
    }
}

impl Deref for ReadGuard<'_> {
    type Target = View;

    #[inline]
    fn deref(&self) -> &View {
        &self.view
    }
}

impl Drop for ReadGuard<'_> {
    /// Guards may go in any order: those of one group that live together all have the same rights.
    #[inline(always)]
    fn drop(&mut self) {
        if !access::try_end(self.opening.key, self.opening.tag) {
            std::hint::cold_path();
            // Only the fallback's `mprotect` can fail, at the limit of mappings.
            let _ = access::end(self.opening.id);
        }
    }
}

/// Lets this thread read and write a [`Group`](crate::Group). It cannot leave the thread.
#[derive(Debug)]
#[must_use = "the group closes when the guard is dropped"]
pub struct WriteGuard<'a>(ReadGuard<'a>);

impl WriteGuard<'_> {
    /// # Safety
    ///
    /// This thread can write the view's bytes too, and nobody else reads them.
    #[inline]
    pub(crate) unsafe fn new(opening: Opening, view: View) -> Self {
        Self(ReadGuard::new(opening, view))
    }

    /// Stores `bytes` from `offset` on.
    #[inline]
    pub fn copy_from(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        let to = self.check(offset, bytes.len())?;
        // SAFETY: The range lies within the group, which this thread alone may write. `bytes` does
        // not overlap it, as a slice of the group would borrow this guard.
        unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    /// Sets each byte of a range to `value`.
    pub fn fill(&mut self, range: impl RangeBounds<usize>, value: u8) -> Result<()> {
        let range = self.resolve(range)?;
        // SAFETY: The range lies within the group, which this thread alone may write.
        unsafe { self.start.add(range.start).write_bytes(value, range.len()) };
        Ok(())
    }

    /// The bytes in place, for code that wants a slice.
    ///
    /// # Safety
    ///
    /// No other thread may use the slice.
    pub unsafe fn as_mut_slice(&mut self) -> &mut [u8] {
        // SAFETY: Nobody else uses the bytes while the guard is borrowed, and the slice stays on
        // this thread, which can write them.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}

impl Deref for WriteGuard<'_> {
    type Target = View;

    #[inline]
    fn deref(&self) -> &View {
        &self.0
    }
}
