// SPDX-License-Identifier: MIT OR Apache-2.0

//! The C library. `include/mpk.h` is generated from `c/api.rs`.

mod api;
mod mpt;

use crate::error::{Error, Result};
use crate::local::local;
use crate::metadata::{Id, Locked, Tag};
use crate::protection::Protection;
use crate::{access, cache, sys};
use libc::{c_int, c_uint};
use std::sync::atomic::Ordering::Relaxed;

/// The value, or else `failure` with `errno` set.
#[inline(always)]
fn or_errno<T>(failure: T, call: impl FnOnce() -> Result<T>) -> T {
    call().unwrap_or_else(|error| {
        record(error);
        failure
    })
}

/// The quick path of `begin`, with a copy for each common protection so that its bits are constant.
#[inline(always)]
fn try_begin(id: c_int, prot: c_int) -> bool {
    const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;
    let Some(id) = Id::checked(id) else {
        return false;
    };
    match prot {
        libc::PROT_READ => try_open(id, Protection::READ),
        libc::PROT_WRITE | READ_WRITE => try_open(id, Protection::READ_WRITE),
        _ => false,
    }
}

#[inline(always)]
fn try_open(id: Id, wanted: Protection) -> bool {
    let suits = |tag: Tag| tag.belongs_to(id) && tag.state().admits(wanted).is_ok();
    access::try_begin(cache::last_key_of(id), wanted.rights, suits).is_some()
}

#[inline(always)]
fn try_end(id: c_int) -> bool {
    Id::checked(id).is_some_and(access::try_end_by_id)
}

/// Keeps a quick path's caller from saving registers for the slow one.
#[cold]
#[inline(never)]
fn slowly(call: impl FnOnce() -> Result<c_int>) -> c_int {
    or_errno(-1, call)
}

#[cold]
fn record(error: Error) {
    let message = error.message().as_ptr().cast_mut();
    local().last_error.store(message, Relaxed);
    sys::set_errno(error.errno());
}

/// Replaces glibc's, so that a key which only caches a group goes to whoever needs it.
#[no_mangle]
extern "C" fn pkey_alloc(flags: c_uint, rights: c_uint) -> c_int {
    // SAFETY: It touches no memory.
    let allocate = || unsafe { sys::call(libc::SYS_pkey_alloc, [flags as _, rights as _]) };
    let key = allocate().or_else(|error| {
        let exhausted = error == Error::Os(libc::ENOSPC);
        let locked = exhausted.then(Locked::acquire).and_then(Result::ok);
        let locked = locked.ok_or(error)?;
        allocate().or_else(|_| {
            cache::give_back_one(&locked);
            allocate()
        })
    });
    key.map(|key| key as c_int).unwrap_or_else(|error| {
        sys::set_errno(error.errno());
        -1
    })
}
