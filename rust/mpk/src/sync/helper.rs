// SPDX-License-Identifier: MIT OR Apache-2.0

//! The kernel's helper, as `<linux/ironheap_mpk.h>` describes it.

use crate::metadata::{Live, Tag};
use crate::pkru::{self, Key};
use crate::sys::{self, PAGE};
use crate::{Error, Result};

const PR_IRONHEAP_MPK: usize = 0x494d_504b;
const ATTACH: usize = 1;
const SET_KEY: usize = 2;
const WRITE: usize = 3;

#[repr(C)]
struct Attach {
    tags: u64,
    restart_start: u64,
    restart_end: u64,
    keys: u32,
    rights: u32,
}

/// # Safety
///
/// That of the operation.
#[inline]
unsafe fn request(operation: usize, [a, b, c]: [usize; 3]) -> Result<()> {
    // SAFETY: By this function's contract.
    unsafe { sys::call(libc::SYS_prctl, [PR_IRONHEAP_MPK, operation, a, b, c]) }.map(drop)
}

/// Only the helper gets as far as reading the request.
pub(crate) fn is_present() -> bool {
    // SAFETY: There is no request to read, so nothing changes.
    unsafe { request(ATTACH, [0, size_of::<Attach>(), 0]) == Err(Error::Os(libc::EFAULT)) }
}

/// `live` is read-only by now.
#[cold]
pub(crate) fn attach(live: &Live) -> Result<()> {
    let (restartable, common) = (pkru::restartable(), live.common_rights());
    let attach = Attach {
        tags: std::ptr::from_ref(live) as u64,
        restart_start: restartable.start,
        restart_end: restartable.end,
        keys: common.mask,
        rights: common.bits,
    };
    // SAFETY: The kernel reads the request, and from now on writes only the tags.
    unsafe { request(ATTACH, [&raw const attach as usize, size_of::<Attach>(), 0]) }
}

#[inline(always)]
pub(super) fn set_key(live: &Live, key: Key, tag: Tag) -> Result<()> {
    let rights = pkru::disable_bits(tag.rights()) as usize;
    // SAFETY: The kernel writes the key's tag, which is atomic.
    let set = || unsafe { request(SET_KEY, [key.index(), rights, tag.0 as usize]) };
    match set() {
        // This is a child that glibc's `fork` did not make.
        Err(Error::Os(libc::ENXIO)) => attach(live).and_then(|()| set()),
        result => result,
    }
}

/// # Safety
///
/// `to` is metadata with room for `values`, which the caller may change.
pub(crate) unsafe fn write<T>(to: *mut T, values: &[T]) {
    let (to, from, len) = (to as usize, values.as_ptr() as usize, size_of_val(values));
    let mut done = 0;
    while done < len {
        let part = (len - done).min(PAGE - (to + done) % PAGE);
        // SAFETY: By this function's contract.
        if let Err(error) = unsafe { request(WRITE, [to + done, from + done, part]) } {
            // As with a store that faults, there is no way to go on.
            eprintln!("libmpk: the kernel's helper cannot write the metadata: {error}");
            std::process::abort();
        }
        done += part;
    }
}
