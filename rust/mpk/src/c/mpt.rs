// SPDX-License-Identifier: MIT OR Apache-2.0

//! `<mpt/mpt.h>`: the calls of the library that was published with the paper.

use super::{or_errno, slowly, try_begin, try_end};
use crate::access::{self, Execution};
use crate::cache::Outcome;
use crate::error::Error;
use crate::init::Options;
use crate::mapping::{self, Naming};
use crate::metadata::Id;
use crate::protection::Protection;
use crate::sys::Source;
use libc::{c_int, c_void};

/// When no key is free, every (evict_rate + 1)th miss of mpt_mprotect() evicts.
#[no_mangle]
pub extern "C" fn mpt_init(evict_rate: c_int) -> c_int {
    or_errno(-1, || {
        let misses = match evict_rate {
            -1 => 1,
            0.. => evict_rate as u32 + 1,
            _ => return Err(Error::BadOption),
        };
        Options::new().evict_once_in(misses).init().map(|_| 0)
    })
}

/// Maps private, anonymous memory and returns its id, counted from 0. All
/// threads have prot on it until the first mpt_begin() or mpt_mprotect().
#[no_mangle]
pub extern "C" fn mpt_mmap(
    addr: Option<&mut *mut c_void>,
    length: usize,
    prot: c_int,
    flags: c_int,
) -> c_int {
    or_errno(-1, || {
        let addr = addr.ok_or(Error::BadPointer)?;
        let mut source = Source::ANONYMOUS;
        source.flags |= flags & !libc::MAP_TYPE;
        let (id, pages) = mapping::map(
            Naming::Counted,
            length,
            Protection::from_prot(prot)?,
            source,
        )?;
        *addr = pages.start as *mut c_void;
        Ok(id.to_c())
    })
}

/// For all threads. 2: the group had a key; 1: it got one; 0: by mprotect().
#[no_mangle]
pub extern "C" fn mpt_mprotect(id: c_int, prot: c_int) -> c_int {
    or_errno(-1, || {
        Ok(mapping::protect(Id::from_c(id)?, Protection::from_prot(prot)?)? as c_int)
    })
}

/// For this thread, except that PROT_EXEC applies to all. Returns 2 or 1.
#[no_mangle]
pub extern "C" fn mpt_begin(id: c_int, prot: c_int) -> c_int {
    if try_begin(id, prot) {
        return Outcome::Hit as c_int;
    }
    slowly(move || {
        let wanted = Protection::from_prot(prot)?;
        Ok(access::begin(Id::from_c(id)?, wanted, Execution::GrantToAll)? as c_int)
    })
}

/// As mpk_end(), but it needs no mpt_begin(). Returns 2 or 1.
#[no_mangle]
pub extern "C" fn mpt_end(id: c_int) -> c_int {
    if try_end(id) {
        return Outcome::Hit as c_int;
    }
    slowly(move || {
        let id = Id::from_c(id)?;
        match access::end(id) {
            Err(Error::NotOpen) => {
                let outcome = access::begin(id, Protection::NONE, Execution::Refuse)?;
                access::end(id).map(|()| outcome as c_int)
            }
            result => result.map(|()| Outcome::Hit as c_int),
        }
    })
}

/// Unmaps the group.
#[no_mangle]
pub extern "C" fn mpt_destroy(id: c_int) -> c_int {
    super::api::mpk_munmap(id)
}
