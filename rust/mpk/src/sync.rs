// SPDX-License-Identifier: MIT OR Apache-2.0

//! Setting a key's rights in every thread.

mod frames;
mod signals;
mod stacks;
mod tasks;
mod thread_ids;
mod trampoline;

use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::local::local;
use crate::metadata::{Live, Locked, Tag, ROOT};
use crate::pkru::Key;
use crate::protection::Rights;
use crate::sys::helper;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

extern "C" {
    static __libc_single_threaded: AtomicU8;
}

/// Whether a change of rights would have to signal other threads.
#[inline(always)]
pub(crate) fn needs_signals(locked: &Locked) -> bool {
    if locked.backend != Backend::Signals {
        return false;
    }
    let threaded = &locked.live.threaded;
    // SAFETY: glibc defines it as a byte. It is writable, so we keep our own copy.
    if threaded.get() == 0 && unsafe { __libc_single_threaded.load(Relaxed) } == 0 {
        locked.set(threaded, 1);
    }
    threaded.get() != 0
}

/// Stores `tag` in any case, and fails if some thread may not have its rights.
#[inline(always)]
pub(crate) fn set_key(locked: &Locked, key: Key, tag: Tag) -> Result<()> {
    if locked.backend == Backend::Helper {
        let result = set_key_by_helper(locked.live, key, tag);
        if result.is_err() {
            locked.set_own_tag(key, tag);
        }
        return result;
    }
    locked.set_own_tag(key, tag);
    if local().maybe_in_handler.load(Relaxed) {
        divert_own_frames(locked);
    }
    set_in_other_threads(locked, key, tag.rights())
}

/// Starts to use the kernel's helper. `live` is read-only by now.
#[cold]
pub(crate) fn attach(live: &'static Live) -> Result<()> {
    helper::attach(live.tags(), live.common_rights())
}

#[inline(always)]
fn set_key_by_helper(live: &'static Live, key: Key, tag: Tag) -> Result<()> {
    let set = || helper::set_key(key, tag.rights(), tag.0);
    match set() {
        // This is a child that glibc's `fork` did not make.
        Err(Error::Os(libc::ENXIO)) => attach(live).and_then(|()| set()),
        result => result,
    }
}

/// For the thread that has just counted a change.
#[cold]
#[inline(never)]
fn divert_own_frames(locked: &Locked) {
    let on_this_stack = 0u8;
    stacks::divert_frames(&raw const on_this_stack as usize, locked.live.changes() - 1);
    local().maybe_in_handler.store(false, Relaxed);
}

/// The last user of the metadata's key may have left it open in some thread.
pub(crate) fn close_metadata(locked: &Locked) -> Result<()> {
    if locked.backend != Backend::Signals {
        return Ok(());
    }
    locked.count_change(ROOT.metadata_key());
    set_in_other_threads(locked, ROOT.metadata_key(), Rights::None)
}

/// On a kernel without the helper.
#[inline(always)]
fn set_in_other_threads(locked: &Locked, key: Key, rights: Rights) -> Result<()> {
    match needs_signals(locked) {
        true => signals::broadcast(locked, key, rights),
        false => Ok(()),
    }
}

/// For a key that has no pages. Rights to it do no harm until `set_key` gives it to a group.
pub(crate) fn free_key(locked: &Locked, key: Key) {
    let tag = locked.live.tag(key).freed();
    if locked.backend == Backend::Helper {
        let _ = set_key(locked, key, tag);
    } else {
        locked.set_own_tag(key, tag);
    }
}
