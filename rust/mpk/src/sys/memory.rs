// SPDX-License-Identifier: MIT OR Apache-2.0

//! Reading and changing memory that is not ours, and may not be mapped.

use super::{call, thread_id, Source};
use crate::error::{Error, Result};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

/// # Safety
///
/// Any bytes are a value of the type.
pub(crate) unsafe trait Bytes: Default {}

// SAFETY: Any bytes are an integer.
unsafe impl Bytes for u32 {}
// SAFETY: Any bytes are an integer.
unsafe impl Bytes for u64 {}
// SAFETY: Any bytes are an integer.
unsafe impl Bytes for usize {}
// SAFETY: Any bytes are an array of bytes.
unsafe impl<const N: usize> Bytes for [u8; N] where Self: Default {}

pub(crate) fn read<T: Bytes>(address: usize) -> Option<T> {
    let mut value = T::default();
    read_into(address, std::slice::from_mut(&mut value)).then_some(value)
}

/// Has the kernel fill `values`, and says whether it could. It may lack the call, or a sandbox may
/// deny it: then there is no answer.
pub(crate) fn copy<T: Bytes>(address: usize, values: &mut [T]) -> Option<bool> {
    let len = size_of_val(values);
    let (to, from) = ([values.as_mut_ptr() as usize, len], [address, len]);
    let arguments = [thread_id(), to.as_ptr() as _, 1, from.as_ptr() as _, 1];
    // SAFETY: It writes only `values`, for which any bytes will do.
    match unsafe { call(libc::SYS_process_vm_readv, arguments) } {
        Ok(copied) => Some(copied == len),
        Err(error) => (error == Error::Os(libc::EFAULT)).then_some(false),
    }
}

/// Fills `values`, of a page at most, and says whether it could. It is for memory that no other
/// thread is about to unmap.
pub(crate) fn read_into<T: Bytes>(address: usize, values: &mut [T]) -> bool {
    copy(address, values).unwrap_or_else(|| {
        let (source, last) = (
            address as *const T,
            address.wrapping_add(size_of_val(values) - 1),
        );
        let readable = source.is_aligned() && holds(address, 0).and(holds(last, 0)).is_some();
        for (index, value) in values.iter_mut().enumerate().filter(|_| readable) {
            // SAFETY: It is aligned, and the kernel has just read its page.
            *value = unsafe { source.add(index).read_volatile() };
        }
        readable
    })
}

/// Has the kernel touch the word at `address`, by an operation that neither changes it nor waits.
fn futex(operation: libc::c_int, address: usize, value: usize) -> Result<usize> {
    let (nobodys, word) = (0u32, address & !3);
    let first = match operation {
        libc::FUTEX_WAKE_OP => &raw const nobodys as usize,
        _ => word,
    };
    let operation = (operation | libc::FUTEX_PRIVATE_FLAG) as usize;
    // SAFETY: The callers' operations leave the word as it is.
    unsafe { call(libc::SYS_futex, [first, operation, 0, 0, word, value]) }
}

/// Whether the word holds `value`, if it can be read. This works on any kernel, and never faults.
pub(crate) fn holds(address: usize, value: u32) -> Option<bool> {
    match futex(libc::FUTEX_CMP_REQUEUE, address, value as usize) {
        Ok(_) => Some(true),
        Err(error) => (error == Error::Os(libc::EAGAIN)).then_some(false),
    }
}

/// Stores `new` in the aligned word if that holds `old`. Returns false if it is not writable.
///
/// # Safety
///
/// Whoever owns the word must be able to go on with the new value.
pub(crate) unsafe fn replace(address: usize, old: u64, new: u64) -> bool {
    let add_zero = libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, libc::FUTEX_OP_CMP_EQ, 0);
    let writable = futex(libc::FUTEX_WAKE_OP, address, add_zero as usize).is_ok();
    if writable {
        // SAFETY: The kernel has just written there.
        let word = unsafe { AtomicU64::from_ptr(address as *mut u64) };
        let _ = word.compare_exchange(old, new, SeqCst, SeqCst);
    }
    writable
}

/// Lends `len` bytes, or none if memory is short. A handler's stack may have no space for them.
pub(crate) fn with_buffer(len: usize, job: impl FnOnce(&mut [u32])) {
    let prot = (libc::PROT_READ | libc::PROT_WRITE) as usize;
    let arguments = [0, len, prot, Source::ANONYMOUS.flags as _, usize::MAX];
    // SAFETY: The mapping replaces nothing.
    let pages = unsafe { call(libc::SYS_mmap, arguments) };
    // SAFETY: The pages are new, and outlive the job.
    job(pages.map_or(&mut [], |start| unsafe {
        std::slice::from_raw_parts_mut(start as _, len / 4)
    }));
    if let Ok(start) = pages {
        // SAFETY: The job has ended.
        let _ = unsafe { call(libc::SYS_munmap, [start, len]) };
    }
}
