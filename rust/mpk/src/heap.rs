// SPDX-License-Identifier: MIT OR Apache-2.0

//! Blocks within a group's pages. The heap never touches those, so the group can stay closed.

use crate::error::{Error, Result};
use crate::metadata::{Bitmap, Id, Locked, GRANULE};
use std::sync::atomic::Ordering::Relaxed;

/// Returns the block's address.
pub(crate) fn allocate(id: Id, size: usize) -> Result<usize> {
    let locked = &Locked::acquire()?;
    let pages = locked.live.groups.get(locked, id)?.pages();
    match size {
        0 => return Err(Error::BadSize),
        _ if size > pages.len => return Err(Error::HeapFull),
        _ => {}
    }
    let heap = locked.live.heaps.get_or_add(locked, pages)?;
    let bitmap = Bitmap::new(locked, heap.words);
    let granules = size.div_ceil(GRANULE);
    let first = (bitmap.find_space(heap.cursor().load(Relaxed), granules))
        .or_else(|| bitmap.find_space(0, granules))
        .ok_or(Error::HeapFull)?;
    bitmap.take(first..first + granules);
    heap.cursor().store(first + granules, Relaxed);
    Ok(pages.start + first * GRANULE)
}

pub(crate) fn free(address: usize) -> Result<()> {
    let locked = &Locked::acquire()?;
    let heap = (locked.live.heaps.find(locked, address).0)
        .filter(|_| address.is_multiple_of(GRANULE))
        .ok_or(Error::BadPointer)?;
    let bitmap = Bitmap::new(locked, heap.words);
    let first = (address - heap.pages.start) / GRANULE;
    bitmap.release(bitmap.block_at(first).ok_or(Error::BadPointer)?);
    heap.cursor().fetch_min(first, Relaxed);
    Ok(())
}
