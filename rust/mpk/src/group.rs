// SPDX-License-Identifier: MIT OR Apache-2.0

//! The Rust API's owner of a group.

use crate::access::{self, Execution};
use crate::error::{Error, Result};
use crate::mapping::{self, Naming};
use crate::metadata::{Id, Tag};
use crate::pkru::Key;
use crate::protection::Protection;
use crate::sys::Source;
use crate::view::{Opening, ReadGuard, View, WriteGuard};
use crate::{cache, heap};
use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// Pages that share a protection. They are unmapped when this is dropped.
///
/// Safe code reaches them only through a guard, which borrows the group. So nothing can take
/// the access away while the guard lives:
///
/// ```compile_fail,E0502
/// let mut group = mpk::Group::new(4096).unwrap();
/// let guard = group.read().unwrap();
/// group.protect(mpk::Protection::NONE).unwrap();
/// guard.get(0);
/// ```
#[derive(Debug)]
pub struct Group {
    id: Id,
    start: usize,
    len: usize,
    /// A hint: the key that it last had.
    key: AtomicU8,
}

// A group is never empty.
#[allow(clippy::len_without_is_empty)]
impl Group {
    /// Maps at least `len` bytes of zeros, with [`Protection::NONE`].
    pub fn new(len: usize) -> Result<Self> {
        let (id, pages) = mapping::map(Naming::Rust, len, Protection::NONE, Source::ANONYMOUS)?;
        let (start, len) = (pages.start, pages.len);
        let key = AtomicU8::new(0);
        Ok(Self {
            id,
            start,
            len,
            key,
        })
    }

    /// The size in bytes, which is whole pages.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The first byte. An access through it faults unless a guard of that thread or the
    /// group's protection allows it.
    pub fn as_ptr(&self) -> *mut u8 {
        self.start as *mut u8
    }

    #[inline(always)]
    fn open(&self, wanted: Protection) -> Result<Opening> {
        let (id, key) = (self.id, Key::decode(self.key.load(Relaxed).into()));
        // Its pages are private, so it admits any rights.
        match access::try_begin(key, wanted.rights, |tag| tag.belongs_to(id)) {
            Some(tag) => Ok(Opening { id, key, tag }),
            None => self.open_slowly(wanted).map(|()| Opening {
                id,
                key,
                tag: Tag::NEVER,
            }),
        }
    }

    #[cold]
    fn open_slowly(&self, wanted: Protection) -> Result<()> {
        access::begin(self.id, wanted, Execution::Refuse)?;
        self.key
            .store(cache::last_key_of(self.id).index() as u8, Relaxed);
        Ok(())
    }

    /// Lets this thread read the group until the guard is dropped.
    ///
    /// This fails with [`Error::KeysBusy`] if every key is held open for some other group.
    #[inline(always)]
    pub fn read(&self) -> Result<ReadGuard<'_>> {
        let opening = self.open(Protection::READ)?;
        // SAFETY: This thread has just opened it, and while it is borrowed nobody can write it.
        Ok(unsafe { ReadGuard::new(opening, View::new(self.as_ptr(), self.len)) })
    }

    /// Lets this thread read and write the group until the guard is dropped.
    #[inline(always)]
    pub fn write(&mut self) -> Result<WriteGuard<'_>> {
        let opening = self.open(Protection::READ_WRITE)?;
        // SAFETY: This thread has just opened it for writing, and the borrow is exclusive.
        Ok(unsafe { WriteGuard::new(opening, View::new(self.as_ptr(), self.len)) })
    }

    /// Sets what all threads may do without a guard. It holds for each when this returns.
    #[inline]
    pub fn protect(&mut self, protection: Protection) -> Result<()> {
        mapping::protect(self.id, protection).map(drop)
    }

    /// Reserves `size` bytes of the group, aligned to 16, and returns their offsets.
    pub fn allocate(&self, size: usize) -> Result<Range<usize>> {
        let offset = heap::allocate(self.id, size)? - self.start;
        Ok(offset..offset + size)
    }

    /// Gives back the block that starts at `offset`. Its bytes stay as they are.
    pub fn free(&self, offset: usize) -> Result<()> {
        match offset < self.len {
            true => heap::free(self.start + offset),
            false => Err(Error::BadPointer),
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // SAFETY: Every guard borrows the group. At the limit of mappings, the pages may stay.
        let _ = unsafe { mapping::unmap(self.id) };
    }
}
