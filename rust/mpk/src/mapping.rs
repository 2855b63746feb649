// SPDX-License-Identifier: MIT OR Apache-2.0

//! Making and unmapping groups, and setting their protection for all threads.

use crate::backend::Backend;
use crate::cache::{self, Outcome};
use crate::error::{Error, Result};
use crate::metadata::{Entry, Id, Locked, Tag};
use crate::page_protection::PageProtection;
use crate::pkru::Key;
use crate::protection::{Protection, Rights, State};
use crate::sys::{Pages, Source};
use crate::{fallback, sync, thread};

/// Below this, `mprotect` costs about as little as a round of signals, and interrupts nobody.
const WORTH_SIGNALS: usize = 16 << 20;

/// Who chooses a new group's id.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Naming {
    Given(Id),
    /// `mpt_mmap`, which also leaves the group open.
    Counted,
    Rust,
}

fn unused_id(locked: &Locked, naming: Naming) -> Result<(Id, u32)> {
    let is_free = |id| locked.live.groups.get(locked, id).is_err();
    if let Naming::Given(id) = naming {
        return is_free(id).then_some((id, 0)).ok_or(Error::GroupExists);
    }
    let for_rust = naming == Naming::Rust;
    let first = locked.live.next_ids[usize::from(for_rust)].get();
    (0..=u32::MAX)
        .map(|step| first.wrapping_add(step))
        .map(|place| (Id::nth(place, for_rust), place.wrapping_add(1)))
        .find(|&(id, _)| is_free(id))
        .ok_or(Error::Os(libc::ENOMEM))
}

pub(crate) fn map(
    naming: Naming,
    len: usize,
    asked: Protection,
    source: Source,
) -> Result<(Id, Pages)> {
    let locked = &Locked::acquire()?;
    match len {
        0 => return Err(Error::BadSize),
        1..=Entry::MAX_BYTES => {}
        _ => return Err(Error::Os(libc::ENOMEM)),
    }
    let (id, next_place) = unused_id(locked, naming)?;
    let provisional = naming == Naming::Counted;
    let rights = if provisional {
        asked.rights
    } else {
        Rights::None
    };
    let shared = source.flags & libc::MAP_SHARED != 0;
    let writable = !shared || asked.rights == Rights::Write;
    let state = State::new(
        Protection::new(rights, asked.execute),
        writable,
        provisional,
    );

    locked.live.groups.reserve(locked)?;
    if state.is_execute_only() {
        cache::add_execute_only(locked)?;
    }
    let pages = map_pages(locked, id, len, state, source).inspect_err(|_| {
        if state.is_execute_only() {
            cache::remove_execute_only(locked);
        }
    })?;
    if !matches!(naming, Naming::Given(_)) {
        let next = &locked.live.next_ids[usize::from(naming == Naming::Rust)];
        locked.set(next, next_place);
    }
    Ok((id, pages))
}

fn map_pages(
    locked: &Locked,
    id: Id,
    len: usize,
    state: State,
    mut source: Source,
) -> Result<Pages> {
    if source.flags & libc::MAP_ANONYMOUS != 0 {
        source.flags |= Source::ANONYMOUS.flags & libc::MAP_NORESERVE;
    }
    // With access at first, `mmap` checks the file's mode and can populate the pages.
    let first = match source.flags == Source::ANONYMOUS.flags {
        true => state.protection(),
        false => state.ceiling(),
    };
    let first = Protection::new(first.rights, false);
    let pages = Pages::map(len, first.prot(), source)?;
    let groups = &locked.live.groups;
    groups.put(locked, Entry::new(id, pages, state));
    if first != state.protection() {
        cache::use_page_tables(locked, id, state, None).inspect_err(|_| {
            groups.remove(locked, id);
            // SAFETY: Nobody has seen the pages.
            let _ = unsafe { pages.unmap() };
        })?;
    }
    Ok(pages)
}

/// A thread that still has the group open keeps its key pinned until it ends or exits.
///
/// # Safety
///
/// Nothing may use the group's pages afterwards.
pub(crate) unsafe fn unmap(id: Id) -> Result<()> {
    let locked = &Locked::acquire()?;
    let group = Found::by_id(locked, id)?;
    let (state, pages) = (group.state(), group.entry.pages());
    // SAFETY: The caller uses the group's pages no more, and the library never touches them.
    unsafe { pages.unmap() }?;

    locked.live.groups.remove(locked, id);
    locked.live.heaps.remove(locked, pages);
    if let Some((key, _)) = group.cached {
        sync::free_key(locked, key);
    }
    if state.is_execute_only() {
        cache::remove_execute_only(locked);
    }
    thread::unpin_group(id);
    if group.cached.is_some_and(|(_, tag)| tag.is_borrowed()) {
        cache::give_back_borrowed(locked);
    }
    if locked.backend == Backend::Mprotect {
        fallback::forget_group(id);
    }
    Ok(())
}

/// A group as it is until the next change.
#[derive(Clone, Copy)]
pub(crate) struct Found {
    pub(crate) entry: Entry,
    pub(crate) cached: Option<(Key, Tag)>,
}

impl Found {
    #[inline(always)]
    pub(crate) fn by_id(locked: &Locked, id: Id) -> Result<Self> {
        let entry = locked.live.groups.get(locked, id)?;
        let cached = cache::find(locked.live, id);
        Ok(Self { entry, cached })
    }

    #[inline]
    pub(crate) fn state(self) -> State {
        (self.cached).map_or(self.entry.state(), |(_, tag)| tag.state())
    }
}

/// Sets the protection for all threads, those that have the group open included.
#[inline(always)]
pub(crate) fn protect(id: Id, protection: Protection) -> Result<Outcome> {
    let locked = &Locked::acquire()?;
    // The common case: only the key's rights change.
    if let Some((key, tag)) = cache::guess(locked.live, id) {
        let (old, new) = (tag.state(), tag.state().with(protection));
        if old.needs_only_its_key_for(protection) && !sync::needs_signals(locked) {
            if sync::set_key(locked, key, tag.given_to(id, new)).is_ok() {
                cache::touch(key);
                return Ok(Outcome::Hit);
            }
            return change(locked, id, protection, false);
        }
    }
    change(locked, id, protection, true)
}

/// As `protect`. Without `may_use_key`, the group is left to the page tables.
#[inline(never)]
pub(crate) fn change(
    locked: &Locked,
    id: Id,
    protection: Protection,
    may_use_key: bool,
) -> Result<Outcome> {
    let mut group = Found::by_id(locked, id)?;
    let old = group.state();
    let new = old.with(protection);
    new.admits(protection)?;

    let (was_counted, is_counted) = (old.is_execute_only(), new.is_execute_only());
    if is_counted && !was_counted {
        cache::add_execute_only(locked)?;
        // That may have evicted it.
        group = Found::by_id(locked, id)?;
    }
    let outcome = apply(locked, id, group, new, may_use_key && !is_counted);
    match (outcome, was_counted, is_counted) {
        (Ok(_), true, false) | (Err(_), false, true) => cache::remove_execute_only(locked),
        (Ok(_), true, true) => return Ok(Outcome::Hit),
        (Ok(_), false, true) => return Ok(Outcome::Assigned),
        _ => {}
    }
    outcome
}

fn apply(locked: &Locked, id: Id, group: Found, new: State, may_use_key: bool) -> Result<Outcome> {
    if locked.backend == Backend::Mprotect {
        cache::use_page_tables(locked, id, new, None)?;
        fallback::cancel_group(id);
        return Ok(Outcome::PageTables);
    }
    let (entry, old) = (group.entry, group.state());
    let pages = entry.pages();
    let use_key = may_use_key && (pages.len >= WORTH_SIGNALS || !sync::needs_signals(locked));
    let Some((key, tag)) = group.cached else {
        if use_key && cache::try_admit(locked, id, entry, new) {
            return Ok(Outcome::Assigned);
        }
        return cache::use_page_tables(locked, id, new, None).map(|()| Outcome::PageTables);
    };

    if use_key {
        if old.ceiling() != new.ceiling() {
            PageProtection::own(key, old).replace(pages, PageProtection::own(key, new))?;
        }
        if sync::set_key(locked, key, tag.given_to(id, new)).is_ok() {
            cache::touch(key);
            return Ok(Outcome::Hit);
        }
    }
    // The page tables bind every thread, whatever its PKRU.
    cache::use_page_tables(locked, id, new, Some(key))?;
    sync::free_key(locked, key);
    Ok(Outcome::PageTables)
}
