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

/// What the quick paths need, if it takes no search and no change of PKRU.
#[inline(always)]
fn at_hand(id: Id) -> Option<(&'static Live, &'static Record, Key, Tag)> {
    let (record, live) = (Record::current()?, Live::readable()?);
    let (key, tag) = cache::guess(live, id)?;
    Some((live, record, key, tag))
}

/// The commonest `begin`, or false: the outermost, of a group whose key is the one it last had.
///
/// Nothing overlaps with a write to PKRU, so each dependent instruction here costs its latency.
#[inline(always)]
pub(crate) fn try_begin(id: Id, wanted: Protection) -> bool {
    let Some((live, record, key, tag)) = at_hand(id) else {
        return false;
    };
    if tag.state().admits(wanted).is_err() || record.hold(key) != Hold::NONE {
        return false;
    }
    record.tags[key.index()].store(tag.0, Relaxed);
    cache::touch(key);
    pin_and_switch(
        live,
        record,
        (key, tag),
        [Hold::NONE, Hold::OUTERMOST],
        wanted.rights,
    )
}

#[inline(always)]
fn pin_and_switch(
    live: &Live,
    record: &Record,
    (key, tag): (Key, Tag),
    [before, after]: [Hold; 2],
    rights: Rights,
) -> bool {
    let hold = &record.holds[key.index()];
    // Either an evictor sees this pin, or we see its claim.
    hold.store(after.0, SeqCst);
    let opened = !cache::is_claimed(key) && live.switch(key, tag, rights);
    if !opened {
        hold.store(before.0, Release);
    }
    opened
}

/// The `end` that matches `try_begin`, or false.
#[inline(always)]
pub(crate) fn try_end(id: Id) -> bool {
    let Some((live, record, key, tag)) = at_hand(id) else {
        return false;
    };
    let closed = record.hold(key) == Hold::OUTERMOST
        && !tag.is_borrowed()
        && match tag.rights() {
            // With constant rights, the write need not wait for the tag.
            Rights::None => live.switch(key, tag, Rights::None),
            rights => {
                std::hint::cold_path();
                live.switch(key, tag, rights)
            }
        };
    if closed {
        record.holds[key.index()].store(Hold::NONE.0, Release);
    }
    closed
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

    if !pin_and_switch(live, record, (key, tag), [before, hold], wanted.rights) {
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
    if try_begin(id, wanted) {
        return Ok(outcome);
    }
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
