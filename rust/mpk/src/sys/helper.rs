// SPDX-License-Identifier: MIT OR Apache-2.0

//! The kernel's helper, as `<linux/ironheap_mpk.h>` describes it.

use crate::error::{Error, Result};
use crate::pkru::{self, Change, Key, KEYS};
use crate::protection::Rights;
use crate::sys::{self, PAGE};
use std::sync::atomic::AtomicU64;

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
/// The operation may read and write whatever the arguments point to.
#[inline]
unsafe fn request(operation: usize, [a, b, c]: [usize; 3]) -> Result<()> {
    // SAFETY: The helper touches only what the arguments point to, and the tags.
    unsafe { sys::call(libc::SYS_prctl, [PR_IRONHEAP_MPK, operation, a, b, c]) }.map(drop)
}

/// Only the helper gets as far as reading the request.
pub(crate) fn is_present() -> bool {
    // SAFETY: There is no request to read, so nothing changes.
    unsafe { request(ATTACH, [0, size_of::<Attach>(), 0]) == Err(Error::Os(libc::EFAULT)) }
}

/// `tags` begins a read-only page. `common` has the rights of a thread that has opened nothing.
pub(crate) fn attach(tags: &'static [AtomicU64; KEYS], common: Change) -> Result<()> {
    let restartable = pkru::restartable();
    let attach = Attach {
        tags: std::ptr::from_ref(tags) as u64,
        restart_start: restartable.start,
        restart_end: restartable.end,
        keys: common.mask,
        rights: common.bits,
    };
    // SAFETY: The kernel reads the request, and from now on writes only the tags.
    unsafe { request(ATTACH, [&raw const attach as usize, size_of::<Attach>(), 0]) }
}

#[inline(always)]
pub(crate) fn set_key(key: Key, rights: Rights, tag: u64) -> Result<()> {
    let rights = pkru::disable_bits(rights) as usize;
    // SAFETY: The kernel writes the key's tag, which is atomic.
    unsafe { request(SET_KEY, [key.index(), rights, tag as usize]) }
}

/// # Safety
///
/// `to` is metadata with space for `values`, which the caller may change.
pub(crate) unsafe fn write<T>(to: *mut T, values: &[T]) {
    let (to, from, len) = (to as usize, values.as_ptr() as usize, size_of_val(values));
    let mut done = 0;
    while done < len {
        let part = (len - done).min(PAGE - (to + done) % PAGE);
        // SAFETY: The part lies within `values`, and within metadata that the caller may change.
        if let Err(error) = unsafe { request(WRITE, [to + done, from + done, part]) } {
            // As with a store that faults, there is no way to go on.
            eprintln!("libmpk: the kernel's helper cannot write the metadata: {error}");
            std::process::abort();
        }
        done += part;
    }
}
