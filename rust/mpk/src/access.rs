// SPDX-License-Identifier: MIT OR Apache-2.0

//! Opening and closing a group for one thread. A hit takes no lock and writes no metadata.

use crate::backend::Backend;
use crate::cache::{self, Outcome};
use crate::error::{Error, Result};
use crate::fallback;
use crate::hold::Hold;
use crate::mapping::{self, Found};
use crate::metadata::{Id, Live, Locked, Tag, ROOT};
use crate::pkru::{self, Key};
use crate::protection::{Protection, Rights};
use crate::thread::Record;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

/// What `begin` does if it is asked for execution of a group that is not executable.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Execution {
    Refuse,
    /// As in the published library.
    GrantToAll,
}

/// The commonest `begin`: the outermost, of a group that has `key` and is as this thread left it.
/// `suits` says whether a tag is that group's, and admits `rights`. Returns that tag.
///
/// Nothing overlaps with a write to PKRU, so each instruction here counts. It decides by the
/// thread's copy of the tag, and the write happens only if the metadata has the same.
#[inline(always)]
pub(crate) fn try_begin(key: Key, rights: Rights, suits: impl FnOnce(Tag) -> bool) -> Option<Tag> {
    let record = Record::current().or_else(miss)?;
    let (tag, hold) = (record.tag(key), &record.holds[key.index()]);
    if !suits(tag) {
        return miss();
    }
    cache::touch(key);
    if (hold.compare_exchange(Hold::NONE.0, Hold::OUTERMOST.0, SeqCst, Relaxed)).is_err() {
        return miss();
    }
    open_pinned(record, (key, tag), Hold::NONE, rights).then_some(tag)
}

/// Keeps the quick path free of jumps.
#[inline(always)]
fn miss<T>() -> Option<T> {
    std::hint::cold_path();
    None
}

/// Either an evictor sees the pin, or this sees its claim. If it fails, the hold is as `before`.
#[inline(always)]
fn open_pinned(record: &Record, (key, tag): (Key, Tag), before: Hold, rights: Rights) -> bool {
    let opened = !cache::is_claimed(key) && record.live().switch(key, tag, rights);
    if !opened {
        std::hint::cold_path();
        record.holds[key.index()].store(before.0, Release);
    }
    opened
}

/// The `end` that matches `try_begin`, or false.
#[inline(always)]
pub(crate) fn try_end(key: Key, tag: Tag) -> bool {
    let Some(record) = Record::current().filter(|it| it.hold(key) == Hold::OUTERMOST) else {
        return false;
    };
    let closed = if tag.is_closed_and_kept() {
        // With constant rights, the write need not wait for the tag.
        record.live().switch(key, tag, Rights::None)
    } else {
        std::hint::cold_path();
        !tag.is_borrowed() && record.live().switch(key, tag, tag.rights())
    };
    if closed {
        record.holds[key.index()].store(Hold::NONE.0, Release);
    }
    closed
}

/// As `try_end`, for a caller that has only the id.
#[inline(always)]
pub(crate) fn try_end_by_id(id: Id) -> bool {
    let key = cache::last_key_of(id);
    let tag = Record::current().map(|record| record.tag(key));
    tag.is_some_and(|tag| tag.belongs_to(id) && try_end(key, tag))
}

#[inline(never)]
pub(crate) fn begin(id: Id, wanted: Protection, execution: Execution) -> Result<Outcome> {
    if let (Some((live, pkru)), Some(record)) = (Live::keyed(), Record::current()) {
        if open_cached(live, record, pkru, id, wanted).is_ok() {
            return Ok(Outcome::Hit);
        }
    }
    begin_locked(id, wanted, execution)
}

/// Fails with `KeysBusy` if the group has no key, or is losing it.
fn open_cached(live: &Live, record: &Record, pkru: u32, id: Id, wanted: Protection) -> Result<()> {
    let (key, tag) = cache::find(live, id).ok_or(Error::KeysBusy)?;
    tag.state().admits(wanted)?;

    let secret = ROOT.secret.load(Relaxed);
    let (before, opened_under) = (record.hold(key), record.tag(key));
    let mut hold = before;
    if hold.depth() != 0 && opened_under != tag {
        hold = hold.voided(secret);
    }
    let hold = hold.push(key.rights_in(pkru), wanted.rights, secret)?;

    record.holds[key.index()].store(hold.0, SeqCst);
    if !open_pinned(record, (key, tag), before, wanted.rights) {
        return Err(Error::KeysBusy);
    }
    record.tags[key.index()].store(tag.0, Relaxed);
    cache::touch(key);
    Ok(())
}

#[cold]
fn begin_locked(id: Id, wanted: Protection, execution: Execution) -> Result<Outcome> {
    let locked = Locked::acquire()?;
    let record = Record::current_or_new(&locked)?;
    let mut group = Found::by_id(&locked, id)?;
    let state = group.state();

    let mut common = state.protection();
    if state.is_provisional() {
        common.rights = Rights::None;
    }
    common.execute |= wanted.execute && execution == Execution::GrantToAll;
    state.with(common).admits(wanted)?;
    if state.with(common) != state {
        mapping::change(&locked, id, common, false)?;
        group = Found::by_id(&locked, id)?;
    }

    if locked.backend == Backend::Mprotect {
        return fallback::begin(&locked, record, id, wanted.rights).map(|()| Outcome::PageTables);
    }
    let outcome = match group.cached {
        Some(_) => Outcome::Hit,
        None => cache::admit(&locked, id, group.entry).map(|()| Outcome::Assigned)?,
    };
    cache::clear_claim(&locked);
    open_cached(locked.live, record, pkru::read(), id, wanted).map(|()| outcome)
}

#[inline(never)]
pub(crate) fn end(id: Id) -> Result<()> {
    if let (Some((live, pkru)), Some(record)) = (Live::keyed(), Record::current()) {
        if cache::find(live, id).is_some_and(|(key, _)| close(live, record, pkru, key)) {
            return Ok(());
        }
    }
    end_uncached(id)
}

/// Leaves one level, if the thread has any.
fn close(live: &Live, record: &Record, pkru: u32, key: Key) -> bool {
    let (hold, opened_under) = (record.hold(key), record.tag(key));
    if hold.depth() == 0 {
        return false;
    }
    let (outer, saved) = hold.pop(key.rights_in(pkru), ROOT.secret.load(Relaxed));
    loop {
        let tag = live.tag(key);
        // A new tag means that the process's rights were set, which cancels the thread's own.
        let saved = saved.filter(|_| tag == opened_under);
        if live.switch(key, tag, saved.unwrap_or(tag.rights())) {
            break;
        }
    }
    record.holds[key.index()].store(outer.0, Release);
    if outer == Hold::NONE && live.tag(key).is_borrowed() {
        // A handler that has interrupted the library leaves this to a later call.
        let _ = Locked::acquire().map(|locked| cache::give_back_borrowed(&locked));
    }
    true
}

#[cold]
fn end_uncached(id: Id) -> Result<()> {
    if let (Some((live, pkru)), Some(record)) = (Live::keyed(), Record::current()) {
        // The group was unmapped, or moved to the page tables, while this thread had it open.
        let mut former = Key::all().filter(|&key| record.tag(key).belongs_to(id));
        if former.any(|key| close(live, record, pkru, key)) {
            return Ok(());
        }
    }
    let locked = Locked::acquire()?;
    locked.live.groups.get(&locked, id)?;
    if let (Backend::Mprotect, Some(record)) = (locked.backend, Record::current()) {
        return fallback::end(&locked, record, id);
    }
    // The thread may have inherited the key, or had its record overwritten.
    if let Some((key, tag)) = cache::find(locked.live, id) {
        locked.live.switch(key, tag, tag.rights());
    }
    Err(Error::NotOpen)
}
