// SPDX-License-Identifier: MIT OR Apache-2.0

//! `<mpk.h>`.

use super::{or_errno, slowly, try_begin, try_end};
use crate::access::{self, Execution};
use crate::backend::Backend;
use crate::error::Error;
use crate::heap;
use crate::init::{self, Options};
use crate::local::local;
use crate::mapping::{self, Naming};
use crate::metadata::Id;
use crate::protection::Protection;
use crate::sys::{self, Source};
use libc::{c_char, c_int, c_long, c_uint, c_void, off_t};
use std::sync::atomic::Ordering::Relaxed;

/// For mpk_init_with(): use mprotect() if no key is to be had.
pub const MPK_ALLOW_FALLBACK: c_uint = 1;
/// For mpk_init_with(): do not look for the kernel's helper.
pub const MPK_NO_HELPER: c_uint = 2;

/// For mpk_query(): one of MPK_BACKEND_*.
pub const MPK_QUERY_BACKEND: c_int = 0;
/// For mpk_query(): the hardware keys taken for groups.
pub const MPK_QUERY_KEYS: c_int = 1;
/// For mpk_query(): the groups that exist.
pub const MPK_QUERY_GROUPS: c_int = 2;
/// For mpk_query(): how often a group has lost its key to another.
pub const MPK_QUERY_EVICTIONS: c_int = 3;
/// For mpk_query(): the size of the protected metadata.
pub const MPK_QUERY_METADATA_BYTES: c_int = 4;

/// Keys, and the kernel's helper.
pub const MPK_BACKEND_HELPER: c_int = 1;
/// Keys, on a kernel without the helper.
pub const MPK_BACKEND_SIGNALS: c_int = 2;
/// No keys: a group that one thread opens is open to all.
pub const MPK_BACKEND_MPROTECT: c_int = 3;

/// Starts the library; a later call only sets the rate. When no key is free,
/// that share of mpk_mprotect()'s misses evict another group: from 0 to 1, or
/// -1 for the default, 1. ENOTSUP without PKU; ENOSPC if the keys are taken.
#[no_mangle]
pub extern "C" fn mpk_init(evict_rate: f64) -> c_int {
    mpk_init_with(evict_rate, 0, 0)
}

/// As mpk_init(), taking at most max_keys keys for groups (0: no limit).
#[no_mangle]
pub extern "C" fn mpk_init_with(evict_rate: f64, max_keys: c_uint, flags: c_uint) -> c_int {
    or_errno(-1, || {
        if flags & !(MPK_ALLOW_FALLBACK | MPK_NO_HELPER) != 0 {
            return Err(Error::BadFlags);
        }
        let mut options = Options::new()
            .allow_fallback(flags & MPK_ALLOW_FALLBACK != 0)
            .use_helper(flags & MPK_NO_HELPER == 0);
        if evict_rate != -1.0 {
            options = options.eviction_rate(evict_rate);
        }
        if max_keys != 0 {
            options = options.max_keys(max_keys as usize);
        }
        options.init().map(|_| 0)
    })
}

/// Makes the group vkey, which is any number from 0 up, as mmap() would. No
/// thread can read or write it yet. PROT_EXEC applies at once, and a shared
/// mapping can be written only if prot allows. Returns MAP_FAILED on failure.
#[no_mangle]
pub extern "C" fn mpk_mmap(
    vkey: c_int,
    addr: *mut c_void,
    len: usize,
    prot: c_int,
    flags: c_int,
    fd: c_int,
    offset: off_t,
) -> *mut c_void {
    let hint = addr as usize;
    let source = Source {
        hint,
        flags,
        fd,
        offset,
    };
    or_errno(libc::MAP_FAILED, || {
        let naming = Naming::Given(Id::from_c(vkey)?);
        let (_, pages) = mapping::map(naming, len, Protection::from_prot(prot)?, source)?;
        Ok(pages.start as *mut c_void)
    })
}

/// Unmaps the group, with its blocks.
#[no_mangle]
pub extern "C" fn mpk_munmap(vkey: c_int) -> c_int {
    or_errno(-1, || {
        // SAFETY: Only C can name this group, so no Rust reference points into it.
        let unmapped = unsafe { mapping::unmap(Id::from_c(vkey)?) };
        unmapped.map(|()| 0).map_err(sys::blame_map_limit)
    })
}

/// Gives this thread prot on the group until the matching mpk_end(). Calls nest.
/// EBUSY if every key is held open for other groups.
#[no_mangle]
pub extern "C" fn mpk_begin(vkey: c_int, prot: c_int) -> c_int {
    if try_begin(vkey, prot) {
        return 0;
    }
    slowly(move || {
        let wanted = Protection::from_prot(prot)?;
        access::begin(Id::from_c(vkey)?, wanted, Execution::Refuse).map(|_| 0)
    })
}

/// Goes back to the enclosing mpk_begin(), or else to the group's protection.
#[no_mangle]
pub extern "C" fn mpk_end(vkey: c_int) -> c_int {
    if try_end(vkey) {
        return 0;
    }
    slowly(move || access::end(Id::from_c(vkey)?).map(|()| 0))
}

/// Sets the group's protection. On return it holds for all threads, even those
/// within mpk_begin(). PROT_EXEC alone is execute-only.
#[no_mangle]
pub extern "C" fn mpk_mprotect(vkey: c_int, prot: c_int) -> c_int {
    or_errno(-1, || {
        mapping::protect(Id::from_c(vkey)?, Protection::from_prot(prot)?).map(|_| 0)
    })
}

/// A block within the group's pages, aligned to 16, or NULL. The group may be
/// closed, and never grows.
#[no_mangle]
pub extern "C" fn mpk_malloc(vkey: c_int, size: usize) -> *mut c_void {
    or_errno(0, || heap::allocate(Id::from_c(vkey)?, size)) as *mut c_void
}

/// Frees a block without clearing it. NULL is ignored; anything else that is not
/// the start of a live block gives EINVAL.
#[no_mangle]
pub extern "C" fn mpk_free(ptr: *mut c_void) -> c_int {
    if ptr.is_null() {
        return 0;
    }
    or_errno(-1, || heap::free(ptr as usize).map(|()| 0))
}

/// Answers one of MPK_QUERY_*.
#[no_mangle]
pub extern "C" fn mpk_query(what: c_int) -> c_long {
    or_errno(-1, || {
        let status = init::status()?;
        Ok(match what {
            MPK_QUERY_BACKEND => c_long::from(match status.backend {
                Backend::Helper => MPK_BACKEND_HELPER,
                Backend::Signals => MPK_BACKEND_SIGNALS,
                Backend::Mprotect => MPK_BACKEND_MPROTECT,
            }),
            MPK_QUERY_KEYS => status.keys as c_long,
            MPK_QUERY_GROUPS => status.groups as c_long,
            MPK_QUERY_EVICTIONS => status.evictions as c_long,
            MPK_QUERY_METADATA_BYTES => status.metadata_bytes as c_long,
            _ => return Err(Error::BadOption),
        })
    })
}

/// The cause of this thread's last failure, as a string that is never freed.
#[no_mangle]
pub extern "C" fn mpk_last_error() -> *const c_char {
    let message = local().last_error.load(Relaxed);
    match message.is_null() {
        true => c"no call has failed".as_ptr(),
        false => message,
    }
}
