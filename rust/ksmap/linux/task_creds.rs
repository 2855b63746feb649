// SPDX-License-Identifier: GPL-2.0

//! Giving a task credentials, and checking its pointers to them.

use crate::cred::{with_live, Cred};
use crate::glue::{self, gfp_t};
use crate::started::Started;
use crate::task::{take_record, Task};
use core::ffi::c_ulong;
use core::sync::atomic::Ordering::Relaxed;
use ironheap_base::{Address, Mistake};
use ironheap_ksmap::{mistakes, Miscount, Role};
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::export;
use ironheap_linux::report::{report_at, report_fatal_at};
use kernel::bindings::{ksmap_role, ksmap_role_KSMAP_ROLE_cred, ksmap_role_KSMAP_ROLE_real_cred};

const _: () = assert!(Role::Subjective as ksmap_role == ksmap_role_KSMAP_ROLE_cred);
const _: () = assert!(Role::Objective as ksmap_role == ksmap_role_KSMAP_ROLE_real_cred);

/// The one `struct cred` outside protected memory that a task may have. It is read-only, and is
/// not counted.
#[link_section = ".data..ro_after_init"]
static INIT_CRED: SetAtBoot<Address> = SetAtBoot::new(Address(0));

/// # Safety
///
/// One CPU runs, and the layer has not started.
pub(crate) unsafe fn set_init_cred(init_cred: Address) {
    // SAFETY: Only this module's entry points look at it, and none can be running.
    unsafe { INIT_CRED.set(init_cred) }
}

/// Applies `change` to the count of `cred`. If that fails, it tells `report`.
fn recount(
    layer: Started,
    cred: Address,
    caller: c_ulong,
    report: fn(Mistake, Address, c_ulong),
    change: impl FnOnce(&Cred) -> Result<(), Miscount>,
) -> Option<()> {
    if cred == *INIT_CRED.get() {
        return Some(());
    }
    let mistake = match with_live(layer, cred, change) {
        Some(Ok(())) => return Some(()),
        Some(Err(Miscount)) => mistakes::CREDS_OF_ANOTHER,
        None => mistakes::CREDS_NOT_LIVE,
    };
    report(mistake, cred, caller);
    None
}

/// Gives the task `new`, whose reference is held already.
fn replace(layer: Started, task: &Task, role: Role, new: Address, caller: c_ulong) -> Option<()> {
    let old = (task.record(layer)?.creds).replace(role, task.pointer(role), new);
    recount(layer, old, caller, report_fatal_at, |live| {
        live.count.unhold()
    })
}

// SAFETY: Only the entry points below use it, and C calls them only after the layer has started.
const STARTED: Started = unsafe { Started::assume() };

export!(
    /// Gives a new task a record with `cred`, two of whose references become the task's. It fails
    /// only for want of memory, as `cred` is the current task's or has just been made.
    fn ironheap_task_start(task: &Task, cred: Address, gfp: gfp_t, caller: c_ulong) -> bool {
        let state = STARTED.state();
        let Some(record) = take_record(state, gfp) else {
            return false;
        };
        if recount(STARTED, cred, caller, report_at, |live| live.count.hold(2)).is_none() {
            state.tasks.give_back(record);
            return false;
        }
        record.creds.assign(task.address(), cred);
        task.offset().store(state.tasks.offset_of(record), Relaxed);
        true
    }

    /// Gives the current task new credentials in both roles. If that fails, the caller must oops.
    fn ironheap_task_commit(task: &Task, cred: Address, caller: c_ulong) -> bool {
        if cred == *INIT_CRED.get() {
            report_fatal_at(mistakes::CREDS_NOT_LIVE, cred, caller);
            return false;
        }
        let hold = |live: &Cred| match live.has_author(STARTED, task) {
            true => live.count.hold_unsealed(2),
            false => Err(Miscount),
        };
        recount(STARTED, cred, caller, report_fatal_at, hold)
            .and_then(|()| replace(STARTED, task, Role::Objective, cred, caller))
            .and_then(|()| replace(STARTED, task, Role::Subjective, cred, caller))
            .is_some()
    }

    /// Has the current task act with `cred`. If that fails, the caller must oops.
    fn ironheap_task_override(task: &Task, cred: Address, caller: c_ulong) -> bool {
        recount(STARTED, cred, caller, report_fatal_at, |live| {
            live.count.hold(1)
        })
        .and_then(|()| replace(STARTED, task, Role::Subjective, cred, caller))
        .is_some()
    }

    /// Frees the record of a task that will not run again. Its references are the caller's to drop.
    fn ironheap_task_end(task: &Task, caller: c_ulong) {
        if let Some(record) = task.record(STARTED) {
            for role in [Role::Subjective, Role::Objective] {
                recount(STARTED, record.creds.get(role), caller, report_at, |live| {
                    live.count.unhold()
                });
            }
            STARTED.state().tasks.give_back(record);
        }
    }

    /// The slow path of a task's pointer that differs from its record. Puts the task right, reports
    /// what was wrong, and returns its credentials: null if it has no record, as when it is gone.
    fn ironheap_task_check(task: &Task, role: ksmap_role, caller: c_ulong) -> Address {
        let Some(record) = task.record(STARTED) else {
            return Address(0);
        };
        // All is put right first, as a report and its oops read the current task's credentials.
        let offset = STARTED.state().tasks.offset_of(record);
        let was_misled = task.offset().swap(offset, Relaxed) != offset;
        let [subjective, objective] = [Role::Subjective, Role::Objective]
            .map(|role| record.creds.check(role, task.pointer(role)));
        if was_misled {
            report_at(mistakes::RECORD_REPLACED, task.address(), caller);
        }
        if let Some(found) = subjective.forged {
            report_at(mistakes::CRED_REPLACED, found, caller);
        }
        if let Some(found) = objective.forged {
            report_at(mistakes::REAL_CRED_REPLACED, found, caller);
        }
        match role == Role::Subjective as ksmap_role {
            true => subjective.trusted,
            false => objective.trusted,
        }
    }
);
