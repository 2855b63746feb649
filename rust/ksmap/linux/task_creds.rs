// SPDX-License-Identifier: GPL-2.0

//! Giving a task credentials, and checking its pointers to them.

use crate::cred::{self, tag_at, with_live, Cred};
use crate::glue::{self, gfp_t};
use crate::mode::uses_smap;
use crate::private::secrets;
use crate::started::Started;
use crate::state::State;
use crate::task::{Contexts, Task, TaskData};
use crate::window::Window;
use core::ffi::c_ulong;
use ironheap_base::{Address, Mistake};
use ironheap_ksmap::{mistakes, Acting, Miscount, Tag};
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::export;
use ironheap_linux::machine::random;
use ironheap_linux::report::{report_and_oops_at, report_at, report_fatal_at};
use kernel::bindings::{ksmap_record, ksmap_role, ksmap_role_KSMAP_ROLE_cred};

/// The one `struct cred` outside protected memory that a task may have. It is read-only, and is
/// not counted.
#[link_section = ".data..ro_after_init"]
static INIT_CRED: SetAtBoot<Address> = SetAtBoot::new(Address(0));

/// A serial number and the secret of a seal. Of 63 random bits, no two tasks have the same.
fn new_identity() -> [usize; 2] {
    [random() as usize >> 1, random() as usize]
}

fn fill(data: &TaskData, task: &Task, cred: Address, contexts: Address, identity: [usize; 2]) {
    let [serial, secret] = identity;
    data.serial.set(serial);
    data.contexts.set(contexts.0);
    data.creds.assign(task.pointers(), cred, secret);
}

/// Gives the first task a record, which is never freed. There are no caches yet.
///
/// # Safety
///
/// One CPU runs, and the layer has not started.
pub(crate) unsafe fn start(state: &State, task: &Task, cred: Address, gfp: gfp_t) -> Option<()> {
    let contexts = match uses_smap() {
        true => state.metadata.take_zeroed::<Contexts>(gfp)?.as_ptr() as usize,
        false => 0,
    };
    let record = state.records.take_zeroed::<ksmap_record>(gfp)?;
    // SAFETY: Only this module's entry points look at the static, and none can be running. The
    // record begins a new page of its pool, and zeroes are valid data.
    unsafe {
        INIT_CRED.set(cred);
        (task.handle()).claim(state, Address(record.as_ptr() as usize), true);
    }
    let data = TaskData::of(task.handle().find_pinned()?)?;
    fill(data, task, cred, Address(contexts), new_identity());
    Some(())
}

/// Applies `change` to `cred`, or says what was wrong.
fn change_holders(
    layer: Started,
    cred: Address,
    change: impl FnOnce(&Cred) -> Result<(), Miscount>,
) -> Result<(), Mistake> {
    if cred == *INIT_CRED.get() {
        return Ok(());
    }
    let changed = with_live(layer, cred, change).ok_or(mistakes::CREDS_NOT_LIVE)?;
    changed.map_err(|Miscount| mistakes::CREDS_OF_ANOTHER)
}

/// The tag of credentials that a task may act with, and they themselves if they are counted.
#[inline(always)]
fn usable<'a>(cred: Address) -> Option<(Tag, Option<&'a Cred>)> {
    match Cred::at(cred) {
        Some(live) => Some((live.count().tag, Some(live))),
        None => (cred == *INIT_CRED.get()).then_some((Tag(0), None)),
    }
}

/// The override that `task` acts with, if it has one and nothing is amiss.
#[inline(always)]
fn acting_at_once(task: &Task) -> Option<Address> {
    let (cred, tag) = task.pointers().sealed_override(secrets())?;
    (tag_at(cred) == tag).then_some(cred)
}

/// A task's credentials in its two roles. They are null if it has no record, as when it is gone.
struct Roles {
    acting: Address,
    real: Address,
}

/// Puts the task right, and reports what was wrong. Others cannot tell an override that is under
/// way from a forgery, so that is looked at only if the task `is_still`: it is the caller, or ended.
#[cold]
#[inline(never)]
fn check(layer: Started, task: &Task, is_still: bool, caller: c_ulong) -> Roles {
    let record = task.handle().find(layer);
    let Some((record, data)) = record.and_then(|it| Some((it, TaskData::of(it)?))) else {
        let (acting, real) = (Address(0), Address(0));
        return Roles { acting, real };
    };
    // All is put right first, as a report and its oops read the current task's credentials.
    let pointers = task.pointers();
    let was_misled = task.handle().point_at(layer.state(), record);
    let real = data.creds.check(pointers.real);
    let acting = is_still.then(|| data.creds.acting(secrets(), pointers));
    let trusted = match acting {
        None => Ok(real.trusted),
        Some(Acting::Own(checked)) => Ok(checked.trusted),
        Some(Acting::Override(cred, tag)) if tag_at(cred) == tag => Ok(cred),
        Some(Acting::Override(cred, _)) => Err((mistakes::CREDS_NOT_LIVE, cred)),
        Some(Acting::Unknown(found)) => Err((mistakes::CRED_REPLACED, found)),
    };
    if let Err((mistake, found)) = trusted {
        // Its own credentials may allow more than those that it should have, so it cannot go on.
        data.creds.rest(pointers);
        report_and_oops_at(mistake, found, caller);
    }
    if was_misled {
        report_at(mistakes::RECORD_REPLACED, task.address(), caller);
    }
    if let Some(Acting::Own(checked)) = acting {
        if let Some(found) = checked.forged {
            report_at(mistakes::CRED_REPLACED, found, caller);
        }
    }
    if let Some(found) = real.forged {
        report_at(mistakes::REAL_CRED_REPLACED, found, caller);
    }
    Roles {
        acting: trusted.unwrap_or(real.trusted),
        real: real.trusted,
    }
}

#[cold]
#[inline(never)]
fn search_for_data(layer: Started, task: &Task) -> Option<&TaskData> {
    task.data(layer)
}

#[cold]
#[inline(never)]
fn seal_draft(layer: Started, cred: Address) {
    _ = with_live(layer, cred, |live| live.holders.seal())
}

// SAFETY: Only the entry points below use it, and C calls them only after the layer has started.
const STARTED: Started = unsafe { Started::assume() };

export!(
    /// Gives a new task a record with `cred`, one of whose references becomes the task's. Returns the
    /// record, or null if there was no memory.
    ///
    /// # Safety
    ///
    /// `contexts` is null or, if the gate is SMAP, a new object of their cache, which goes with the
    /// record.
    unsafe fn ironheap_task_start(
        task: &Task,
        parent: &Task,
        cred: Address,
        contexts: Address,
        gfp: gfp_t,
        caller: c_ulong,
    ) -> Address {
        let (Some(inherited), identity) = (parent.data(STARTED), new_identity()) else {
            return Address(0);
        };
        let start = |place: Address| {
            // SAFETY: It is the zeroed data of a new record, and zeroes are valid.
            let data = unsafe { &*(place.0 as *const TaskData) };
            // SAFETY: The record is new.
            unsafe { data.inherit(inherited) };
            fill(data, task, cred, contexts, identity);
            if let Err(mistake) = change_holders(STARTED, cred, |live| live.holders.hold()) {
                report_and_oops_at(mistake, cred, caller)
            }
        };
        (task.handle().start(STARTED, true, (gfp, caller), start)).unwrap_or(Address(0))
    }

    /// Gives the current task new credentials in both roles. If that fails, the caller must oops.
    fn ironheap_task_commit(task: &Task, cred: Address, caller: c_ulong) -> bool {
        let hold = |live: &Cred| match live.has_author(STARTED, task) {
            true => live.holders.hold_unsealed(),
            false => Err(Miscount),
        };
        let commit = || {
            let data = task.data(STARTED).filter(|_| cred != *INIT_CRED.get());
            let (data, _window) = (data.ok_or(mistakes::CREDS_NOT_LIVE)?, Window::open());
            change_holders(STARTED, cred, hold)?;
            let old = data.creds.replace(task.pointers(), cred);
            change_holders(STARTED, old, |live| live.holders.unhold())
        };
        (commit().map_err(|mistake| report_fatal_at(mistake, cred, caller))).is_ok()
    }

    /// Takes a reference to `cred`, and has the current task act with it. If that fails, the caller
    /// must oops. Only a draft, which must not change from now on, takes a window.
    ///
    /// # Safety
    ///
    /// `record` is from `ksmap_record_at()`, for a handle that `current_cred()` has just checked.
    unsafe fn ironheap_task_override(
        task: &Task,
        record: Address,
        cred: Address,
        caller: c_ulong,
    ) -> bool {
        // SAFETY: The condition is the same.
        let (Some(data), Some((tag, counted))) = (unsafe { task.data_at(record) }, usable(cred))
        else {
            report_fatal_at(mistakes::CREDS_NOT_LIVE, cred, caller);
            return false;
        };
        if let Some(live) = counted {
            if live.count().get(1).is_err() {
                report_fatal_at(mistakes::BAD_COUNT, cred, caller);
                return false;
            }
            if !live.holders.is_sealed() {
                seal_draft(STARTED, cred);
            }
        }
        data.creds.act_with(secrets(), task.pointers(), cred, tag);
        true
    }

    /// Has the current task act with `old` again, and drops the override's reference. Returns the
    /// override if that was its last, and otherwise null.
    ///
    /// # Safety
    ///
    /// `record` is from `ksmap_record_at()`.
    unsafe fn ironheap_task_revert(
        task: &Task,
        record: Address,
        old: Address,
        caller: c_ulong,
    ) -> Address {
        // SAFETY: The condition is the same.
        let Some(data) = unsafe { task.data_at(record) }.or_else(|| search_for_data(STARTED, task))
        else {
            return Address(0);
        };
        let ending =
            acting_at_once(task).unwrap_or_else(|| check(STARTED, task, true, caller).acting);
        if old == data.creds.own() {
            data.creds.rest(task.pointers());
        } else {
            match usable(old)
                .filter(|(_, counted)| counted.map_or(true, |it| it.holders.is_sealed()))
            {
                Some((tag, _)) => data.creds.act_with(secrets(), task.pointers(), old, tag),
                None => report_and_oops_at(mistakes::CREDS_NOT_LIVE, old, caller),
            }
        }
        match cred::put(ending, 1, caller) {
            true => ending,
            false => Address(0),
        }
    }

    /// Frees the record of a task that will not run again. Its references are the caller's to drop.
    ///
    /// # Safety
    ///
    /// Nothing looks at the task's credentials or privilege from now on.
    unsafe fn ironheap_task_end(task: &Task, caller: c_ulong) {
        let record = task.handle().find(STARTED);
        let Some((record, data)) = record.and_then(|it| Some((it, TaskData::of(it)?))) else {
            return;
        };
        let (cred, contexts) = (data.creds.own(), Address(data.contexts.get()));
        let window = Window::open();
        let unheld = change_holders(STARTED, cred, |live| live.holders.unhold());
        // SAFETY: The task has ended.
        unsafe { record.end(STARTED, caller) };
        drop(window);
        if contexts.0 != 0 {
            _ = (STARTED.protected().heap()).free(contexts, None, Address(caller as usize));
        }
        if let Err(mistake) = unheld {
            report_at(mistake, cred, caller)
        }
    }

    /// The slow path of a task's pointer that is not its record's. Returns its credentials, as
    /// in [`Roles`].
    fn ironheap_task_check(
        task: &Task,
        role: ksmap_role,
        is_current: bool,
        caller: c_ulong,
    ) -> Address {
        if role != ksmap_role_KSMAP_ROLE_cred {
            return check(STARTED, task, is_current, caller).real;
        }
        acting_at_once(task).unwrap_or_else(|| check(STARTED, task, true, caller).acting)
    }
);
