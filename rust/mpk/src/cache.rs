// SPDX-License-Identifier: MIT OR Apache-2.0

//! Which group has which hardware key.
//!
//! A key changes hands in three steps: the old group's pages leave it, every thread's rights to
//! it are set, and only then the new group's pages get it. The statics here are hints, on which
//! none of those steps relies.

use crate::backend::Backend;
use crate::error::{Error, Result};
use crate::metadata::{Entry, Id, Live, Locked, Tag, ROOT};
use crate::page_protection::PageProtection;
use crate::pkru::{Key, KEYS};
use crate::protection::State;
use crate::{kernel_keys, sync, sys, thread};
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicU8, AtomicUsize};

/// How a request was met. The values are those of the published library.
#[derive(Clone, Copy)]
pub(crate) enum Outcome {
    PageTables = 0,
    Assigned = 1,
    Hit = 2,
}

/// One static, so that a hit loads one address.
struct Use {
    clock: AtomicU64,
    used_at: [AtomicU64; KEYS],
    /// The key that is changing hands, or 0.
    claimed: AtomicUsize,
}

/// By the id's low bits.
static LAST_KEY: [AtomicU8; 256] = [const { AtomicU8::new(0) }; 256];
static USE: Use = Use {
    clock: AtomicU64::new(1),
    used_at: [const { AtomicU64::new(0) }; KEYS],
    claimed: AtomicUsize::new(0),
};
/// Linux has only spare keys left, so it is asked again only as a last resort.
static EXHAUSTED: AtomicBool = AtomicBool::new(false);
static EVICTION_CREDIT: AtomicU64 = AtomicU64::new(0);
pub(crate) static EVICTIONS: AtomicU64 = AtomicU64::new(0);

#[inline(always)]
fn last_key(id: Id) -> &'static AtomicU8 {
    &LAST_KEY[id.get() as usize % LAST_KEY.len()]
}

#[inline(always)]
pub(crate) fn last_key_of(id: Id) -> Key {
    Key::decode(last_key(id).load(Relaxed).into())
}

/// The group's key, if it is the one that it last had.
#[inline(always)]
pub(crate) fn guess(live: &Live, id: Id) -> Option<(Key, Tag)> {
    let key = last_key_of(id);
    let tag = live.tag(key);
    tag.belongs_to(id).then_some((key, tag))
}

#[inline]
pub(crate) fn find(live: &Live, id: Id) -> Option<(Key, Tag)> {
    guess(live, id).or_else(|| search(live, id))
}

#[inline(never)]
fn search(live: &Live, id: Id) -> Option<(Key, Tag)> {
    let mut tags = Key::all().map(|key| (key, live.tag(key)));
    let (key, tag) = tags.find(|(_, tag)| tag.belongs_to(id))?;
    last_key(id).store(key.index() as u8, Relaxed);
    Some((key, tag))
}

/// Threads that share one group write nothing here.
#[inline]
pub(crate) fn touch(key: Key) {
    let (now, used_at) = (USE.clock.load(Relaxed), &USE.used_at[key.index()]);
    if used_at.load(Relaxed) != now {
        std::hint::cold_path();
        used_at.store(now.wrapping_add(1), Relaxed);
        USE.clock.store(now.wrapping_add(1), Relaxed);
    }
}

#[inline]
pub(crate) fn is_claimed(key: Key) -> bool {
    USE.claimed.load(SeqCst) == key.index()
}

pub(crate) fn clear_claim(_: &Locked) {
    USE.claimed.store(0, Release);
}

/// While it lives, `begin` of its key waits for the lock.
struct Claim<'a>(Key, &'a Locked);

impl<'a> Claim<'a> {
    fn if_unpinned(locked: &'a Locked, key: Key) -> Option<Self> {
        USE.claimed.store(key.index(), SeqCst);
        let claim = Self(key, locked);
        (!thread::is_pinned(key)).then_some(claim)
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        clear_claim(self.1);
    }
}

/// A key that has no pages and no pins.
fn claim_unused(locked: &Locked) -> Option<Claim<'_>> {
    (locked.live.keys())
        .filter(|(_, tag)| tag.group().is_none() && !tag.is_reserved())
        .find_map(|(key, _)| Claim::if_unpinned(locked, key))
}

fn claim_free(locked: &Locked) -> Option<Claim<'_>> {
    claim_unused(locked).or_else(|| (!EXHAUSTED.load(Relaxed)).then(|| claim_new(locked, false))?)
}

fn claim_new(locked: &Locked, even_a_spare: bool) -> Option<Claim<'_>> {
    if locked.live.keys().count() >= ROOT.max_keys.load(Relaxed) as usize {
        return None;
    }
    let taken = kernel_keys::take();
    EXHAUSTED.store(taken.is_none_or(|(_, is_spare)| is_spare), Relaxed);
    let (key, is_spare) = taken?;
    if is_spare && !even_a_spare {
        sys::free_key(key);
        return None;
    }
    USE.claimed.store(key.index(), SeqCst);
    if is_spare && can_give_back(locked) {
        locked.set_own_tag(key, locked.live.tag(key).borrowed());
    }
    Some(Claim(key, locked))
}

fn least_recently_used(live: &Live, pinned: &[bool; KEYS]) -> Option<(Key, Id)> {
    let (mut oldest, mut oldest_use) = (Key::DEFAULT, u64::MAX);
    for key in Key::all() {
        let used_at = USE.used_at[key.index()].load(Relaxed);
        if used_at <= oldest_use && live.tag(key).group().is_some() && !pinned[key.index()] {
            (oldest, oldest_use) = (key, used_at);
        }
    }
    Some((oldest, live.tag(oldest).group()?))
}

/// Takes the key of the least recently used group that no thread has open.
fn claim_by_evicting(locked: &Locked) -> Result<Claim<'_>> {
    let mut pinned = [false; KEYS];
    loop {
        let (key, id) = least_recently_used(locked.live, &pinned).ok_or(Error::KeysBusy)?;
        if let Some(claim) = Claim::if_unpinned(locked, key) {
            use_page_tables(locked, id, locked.live.tag(key).state(), Some(key))?;
            EVICTIONS.store(EVICTIONS.load(Relaxed).wrapping_add(1), Relaxed);
            return Ok(claim);
        }
        pinned[key.index()] = true;
    }
}

fn claim_any(locked: &Locked) -> Result<Claim<'_>> {
    match claim_free(locked).map_or_else(|| claim_by_evicting(locked), Ok) {
        Err(Error::KeysBusy) => claim_new(locked, true).ok_or(Error::KeysBusy),
        result => result,
    }
}

/// The helper never forgets a key: it would go on closing it in its next owner's new threads.
fn can_give_back(locked: &Locked) -> bool {
    locked.backend == Backend::Signals
}

/// Frees a key that has no pages, once it is closed in every thread.
fn give_back(Claim(key, locked): &Claim) {
    match sync::set_key(locked, *key, locked.live.tag(*key).freed()) {
        Ok(()) => locked.set_own_tag(*key, locked.live.tag(*key).given_back()),
        Err(_) => return,
    }
    sys::free_key(*key);
    EXHAUSTED.store(true, Relaxed);
}

/// Frees the spare keys that no thread has open any more.
#[cold]
pub(crate) fn give_back_borrowed(locked: &Locked) {
    let idle = (locked.live.keys())
        .filter(|(_, tag)| tag.is_borrowed() && !tag.is_reserved())
        .filter_map(|(key, tag)| Some((Claim::if_unpinned(locked, key)?, tag)));
    for (claim, tag) in idle {
        let evict = |id| use_page_tables(locked, id, tag.state(), Some(claim.0));
        if tag.group().map_or(Ok(()), evict).is_ok() {
            give_back(&claim);
        }
    }
}

/// Frees a key that no thread has open, unless groups would be left with none.
#[cold]
pub(crate) fn give_back_one(locked: &Locked) {
    let for_good = |(_, tag): &(Key, Tag)| !tag.is_borrowed() && !tag.is_reserved();
    if can_give_back(locked) && locked.live.keys().filter(for_good).count() > 1 {
        let claim = claim_unused(locked).or_else(|| claim_by_evicting(locked).ok());
        claim.inspect(give_back);
    }
}

fn eviction_is_due(locked: &Locked) -> bool {
    let [evictions, misses] = locked.live.eviction_rate.get().map(u64::from);
    let credit = EVICTION_CREDIT.load(Relaxed).min(misses - 1) + evictions;
    EVICTION_CREDIT.store(credit % misses, Relaxed);
    credit >= misses
}

#[inline(always)]
fn assign(Claim(key, locked): &Claim, id: Id, entry: Entry, state: State) -> Result<()> {
    last_key(id).store(key.index() as u8, Relaxed);
    let tag = locked.live.tag(*key).given_to(id, state);
    let (old, new) = (
        PageProtection::shared(locked, entry.state()),
        PageProtection::own(*key, state),
    );
    sync::set_key(locked, *key, tag)
        .and_then(|()| old.replace(entry.pages(), new))
        .inspect(|()| touch(*key))
        .inspect_err(|_| sync::free_key(locked, *key))
}

/// Gives a key to a group that has none, whatever the eviction rate.
#[inline]
pub(crate) fn admit(locked: &Locked, id: Id, entry: Entry) -> Result<()> {
    assign(&claim_any(locked)?, id, entry, entry.state())
}

/// Gives a key and `state` to a group that has none, if one is free or the rate allows.
pub(crate) fn try_admit(locked: &Locked, id: Id, entry: Entry, state: State) -> bool {
    let evict = || eviction_is_due(locked).then(|| claim_by_evicting(locked).ok())?;
    let claim = claim_free(locked).or_else(evict);
    claim.is_some_and(|claim| assign(&claim, id, entry, state).is_ok())
}

/// Puts a group's pages under no key of their own. The caller sees to the key that they `had`.
#[inline(always)]
pub(crate) fn use_page_tables(
    locked: &Locked,
    id: Id,
    state: State,
    had: Option<Key>,
) -> Result<()> {
    let entry = locked.live.groups.get(locked, id)?;
    let old = match had {
        Some(key) => PageProtection::own(key, locked.live.tag(key).state()),
        None => PageProtection::shared(locked, entry.state()),
    };
    old.replace(entry.pages(), PageProtection::shared(locked, state))?;
    if entry.state() != state {
        (locked.live.groups).put(locked, Entry::new(id, entry.pages(), state));
    }
    Ok(())
}

/// Counts one more execute-only group. The first takes a key out of the cache.
pub(crate) fn add_execute_only(locked: &Locked) -> Result<()> {
    if locked.backend == Backend::Mprotect {
        return Err(Error::NoExecuteOnly);
    }
    let count = &locked.live.execute_only_groups;
    if count.get() == 0 {
        let claim = claim_any(locked)?;
        let tag = locked.live.tag(claim.0).reserved();
        sync::set_key(locked, claim.0, tag).inspect_err(|_| sync::free_key(locked, claim.0))?;
    }
    locked.set(count, count.get() + 1);
    Ok(())
}

/// For a group whose pages have left the reserved key. The last gives it back.
pub(crate) fn remove_execute_only(locked: &Locked) {
    let count = &locked.live.execute_only_groups;
    locked.set(count, count.get() - 1);
    if let (0, Some(key)) = (count.get(), locked.live.execute_only_key()) {
        sync::free_key(locked, key);
        give_back_borrowed(locked);
    }
}
