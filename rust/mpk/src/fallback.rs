// SPDX-License-Identifier: MIT OR Apache-2.0

//! `begin` and `end` without keys: a group is as open to all threads as to the one that has most.

use crate::error::{Error, Result};
use crate::metadata::{Id, Locked};
use crate::protection::{Protection, Rights};
use crate::thread::Record;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Clone, Copy)]
struct Opening {
    thread: usize,
    group: Id,
    rights: Rights,
}

/// Oldest first. Only used under the library's lock.
static OPENINGS: Mutex<Vec<Opening>> = Mutex::new(Vec::new());

fn openings() -> MutexGuard<'static, Vec<Opening>> {
    OPENINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn identify(record: &Record) -> usize {
    std::ptr::from_ref(record) as usize
}

/// Makes the page tables allow what each thread's innermost opening asks for.
fn enforce(locked: &Locked, openings: &[Opening], id: Id) -> Result<()> {
    let entry = locked.live.groups.get(locked, id)?;
    let Protection {
        mut rights,
        execute,
    } = entry.state().protection();
    let mut threads = Vec::new();
    for opening in openings.iter().rev().filter(|it| it.group == id) {
        if !threads.contains(&opening.thread) {
            threads.push(opening.thread);
            rights = rights.max(opening.rights);
        }
    }
    (entry.pages()).protect(Protection::new(rights, execute).prot(), None)
}

pub(crate) fn begin(locked: &Locked, record: &Record, group: Id, rights: Rights) -> Result<()> {
    let mut openings = openings();
    let thread = identify(record);
    openings.push(Opening {
        thread,
        group,
        rights,
    });
    enforce(locked, &openings, group).inspect_err(|_| _ = openings.pop())
}

pub(crate) fn end(locked: &Locked, record: &Record, id: Id) -> Result<()> {
    let mut openings = openings();
    let is_own = |it: &Opening| it.thread == identify(record) && it.group == id;
    let place = openings.iter().rposition(is_own).ok_or(Error::NotOpen)?;
    let opening = openings.remove(place);
    enforce(locked, &openings, id).inspect_err(|_| openings.insert(place, opening))
}

pub(crate) fn cancel_group(id: Id) {
    for opening in openings().iter_mut().filter(|it| it.group == id) {
        opening.rights = Rights::None;
    }
}

pub(crate) fn forget_group(id: Id) {
    openings().retain(|opening| opening.group != id);
}

pub(crate) fn forget_thread(locked: &Locked, record: &Record) {
    let mut openings = openings();
    while let Some(place) = openings.iter().position(|it| it.thread == identify(record)) {
        let group = openings.remove(place).group;
        // There is nobody to tell of a failure.
        let _ = enforce(locked, &openings, group);
    }
}
