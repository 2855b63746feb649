// SPDX-License-Identifier: GPL-2.0

//! The table with a record for each task: its credentials, and its interrupted contexts.
//!
//! The table has a part of the view to itself, so whatever a task's offset has been changed to, it
//! leads to a record or to nothing. The record then says whose it is.

use super::boot::root;
use super::cred::{with_live, Cred, NOT_LIVE};
use super::gate::{self, Gate};
use super::platform::DomainLock;
use crate::glue::{self, gfp_t};
use crate::heap::SetAtBoot;
use crate::report::{report_at, report_fatal_at};
use core::ffi::c_ulong;
use core::mem::size_of;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use ironheap_base::{Address, Cell, Locked, Mistake, Store, PAGE_SIZE};
use ironheap_ksmap::{Binding, Frames, Miscount, Role};

/// C reads the binding inline, as `struct ksmap_binding`.
#[repr(C, align(2048))]
pub(super) struct Record {
    binding: Binding<Gate>,
    pub(super) frames: Frames<Gate>,
    next_free: Cell<*mut Record, Gate>,
    /// No two tasks ever have the same, unlike their addresses.
    serial: Cell<usize, Gate>,
}

const RECORD: usize = size_of::<Record>();
const _: () = assert!(RECORD == glue::IRONHEAP_RECORD_SIZE as usize);

/// # Invariants
///
/// The `mapped` bytes from `base` are records. They start as zeroes, and are never unmapped.
pub(super) struct Tasks {
    base: Address,
    mapped: Cell<usize, Gate>,
    /// How many records have been taken. The list's lock guards it.
    taken: Cell<usize, Gate>,
    first_free: Locked<Cell<*mut Record, Gate>, DomainLock>,
}

// SAFETY: A record is made of cells, and the list of free ones is locked.
unsafe impl Sync for Tasks {}

/// `struct ironheap_task`: what a task says of itself, none of which is believed.
#[repr(C)]
pub(super) struct Task<'a> {
    address: Address,
    offset: &'a AtomicU32,
    /// By [`Role`].
    pointers: [&'a AtomicUsize; 2],
}

/// The one `struct cred` outside the domain that a task may have. It is read-only and not counted.
#[link_section = ".data..ro_after_init"]
static INIT_CRED: SetAtBoot<Address> = SetAtBoot::unset();

impl Tasks {
    /// # Safety
    ///
    /// The 4 GiB from `base` are in the view, and are the table's alone.
    pub(super) unsafe fn new(base: Address) -> Self {
        Self {
            base,
            mapped: Cell::new(0),
            taken: Cell::new(0),
            first_free: Locked::new(Cell::new(ptr::null_mut())),
        }
    }

    #[inline(always)]
    fn at(&self, offset: usize) -> Option<&Record> {
        let record = self.base.plus(offset & !(RECORD - 1));
        // SAFETY: By the type's invariants.
        (offset < self.mapped.acquire()).then(|| unsafe { &*(record.0 as *const Record) })
    }

    fn offset_of(&self, record: &Record) -> u32 {
        Address(ptr::from_ref(record) as usize).offset_from(self.base) as u32
    }

    /// The record of `task`, which should be at `offset`.
    #[inline(always)]
    pub(super) fn find(&self, task: Address, offset: u32) -> Option<&Record> {
        if let Some(record) = self.at(offset as usize).filter(|it| it.binding.is_of(task)) {
            return Some(record);
        }
        let mut offset = 0;
        loop {
            let record = self.at(offset)?;
            if record.binding.is_of(task) {
                return Some(record);
            }
            offset = offset.wrapping_add(RECORD);
        }
    }

    fn take(&self, gfp: gfp_t) -> Option<&Record> {
        loop {
            let first_free = self.first_free.lock();
            // SAFETY: The list holds records.
            if let Some(record) = unsafe { first_free.get().as_ref() } {
                first_free.set(record.next_free.get());
                self.taken.set(self.taken.get() + 1);
                record.serial.set(self.taken.get());
                return Some(record);
            }
            drop(first_free);
            self.grow(gfp)?;
        }
    }

    fn give_back(&self, record: &Record) {
        record.binding.clear();
        let first_free = self.first_free.lock();
        record.next_free.set(first_free.get());
        first_free.set(ptr::from_ref(record).cast_mut());
    }

    /// Adds a page of records, unless another CPU does first.
    fn grow(&self, gfp: gfp_t) -> Option<()> {
        let end = self.mapped.get();
        let at = self.base.plus(end).0 as c_ulong;
        // SAFETY: The address is the table's.
        (end < u32::MAX as usize && unsafe { glue::ironheap_make_tables(at, true, gfp) })
            .then_some(())?;
        let page = root().readable.take(0, gfp)?;
        // SAFETY: The page is new. It is mapped once, under the lock, where nothing was.
        unsafe {
            gate::zero(page, PAGE_SIZE);
            let first_free = self.first_free.lock();
            if self.mapped.get() != end {
                drop(first_free);
                root().readable.give_back(page, 0);
                return Some(());
            }
            glue::ironheap_map_page_again(page.0 as c_ulong, at);
            self.mapped.publish(end + PAGE_SIZE);
            for offset in (end..end + PAGE_SIZE).step_by(RECORD).rev() {
                let record = self.at(offset)?;
                record.next_free.set(first_free.get());
                first_free.set(ptr::from_ref(record).cast_mut());
            }
        }
        Some(())
    }
}

/// Applies `change` to the count of `cred`. If that fails, it tells `report`.
fn recount(
    cred: Address,
    caller: c_ulong,
    report: fn(Mistake, Address, c_ulong),
    change: impl FnOnce(&Cred) -> Result<(), Miscount>,
) -> Option<()> {
    if cred == *INIT_CRED.get() {
        return Some(());
    }
    let mistake = match with_live(cred, change) {
        Some(Ok(())) => return Some(()),
        Some(Err(Miscount)) => Mistake::ForgedCredentials {
            reason: "they are another's",
        },
        None => NOT_LIVE,
    };
    report(mistake, cred, caller);
    None
}

impl Task<'_> {
    fn record(&self) -> Option<&'static Record> {
        root().tasks.find(self.address, self.offset.load(Relaxed))
    }

    pub(super) fn serial(&self) -> Option<usize> {
        Some(self.record()?.serial.get())
    }

    /// Gives the task `new`, which is bound already.
    fn replace(&self, role: Role, new: Address, caller: c_ulong) -> Option<()> {
        let old = (self.record()?.binding).replace(role, self.pointers[role as usize], new);
        recount(old, caller, report_fatal_at, |live| live.count.unbind())
    }
}

/// Returns where the table is.
///
/// # Safety
///
/// It is called once, straight after `ironheap_start_domain`.
#[no_mangle]
unsafe extern "C" fn ironheap_tasks_adopt(init_cred: Address) -> Address {
    // SAFETY: The caller vouches for it.
    unsafe { INIT_CRED.set(init_cred) };
    root().tasks.base
}

/// Gives a new task a record with `cred`, two of whose references become the task's. It fails
/// only for want of memory, as `cred` is the current task's or has just been made.
#[no_mangle]
extern "C" fn ironheap_task_start(
    task: &Task<'_>,
    cred: Address,
    gfp: gfp_t,
    caller: c_ulong,
) -> bool {
    let tasks = &root().tasks;
    let Some(record) = tasks.take(gfp) else {
        return false;
    };
    if recount(cred, caller, report_at, |live| live.count.bind(2)).is_none() {
        tasks.give_back(record);
        return false;
    }
    // SAFETY: The record was free, so nobody acts on what they read in it.
    unsafe {
        Gate::initialize(
            NonNull::from(&record.binding),
            Binding::new(task.address, cred),
        )
    };
    task.offset.store(tasks.offset_of(record), Relaxed);
    true
}

/// Gives the current task new credentials in both roles. If that fails, the caller must oops.
#[no_mangle]
extern "C" fn ironheap_task_commit(task: &Task<'_>, cred: Address, caller: c_ulong) -> bool {
    if cred == *INIT_CRED.get() {
        report_fatal_at(NOT_LIVE, cred, caller);
        return false;
    }
    recount(cred, caller, report_fatal_at, |live| {
        match live.has_author(task) {
            true => live.count.bind_unsealed(2),
            false => Err(Miscount),
        }
    })
    .and_then(|()| task.replace(Role::Objective, cred, caller))
    .and_then(|()| task.replace(Role::Subjective, cred, caller))
    .is_some()
}

/// Has the current task act with `cred`. If that fails, the caller must oops.
#[no_mangle]
extern "C" fn ironheap_task_override(task: &Task<'_>, cred: Address, caller: c_ulong) -> bool {
    recount(cred, caller, report_fatal_at, |live| live.count.bind(1))
        .and_then(|()| task.replace(Role::Subjective, cred, caller))
        .is_some()
}

/// Frees the record of a task that will not run again. Its references are the caller's to drop.
#[no_mangle]
extern "C" fn ironheap_task_end(task: &Task<'_>, caller: c_ulong) {
    if let Some(record) = task.record() {
        for role in [Role::Subjective, Role::Objective] {
            recount(record.binding.get(role), caller, report_at, |live| {
                live.count.unbind()
            });
        }
        root().tasks.give_back(record);
    }
}

/// The slow path of a task's pointer that differs from its record. Puts the task right, reports
/// what was wrong, and returns its credentials: null if it has no record, as when it is gone.
#[no_mangle]
extern "C" fn ironheap_task_check(task: &Task<'_>, role: Role, caller: c_ulong) -> Address {
    let forged =
        |reason, address| report_at(Mistake::ForgedCredentials { reason }, address, caller);
    let Some(record) = task.record() else {
        return Address(0);
    };
    // All is put right first, as a report and its oops read the current task's credentials.
    let offset = root().tasks.offset_of(record);
    let was_misled = task.offset.swap(offset, Relaxed) != offset;
    let checked = [Role::Subjective, Role::Objective]
        .map(|role| record.binding.check(role, task.pointers[role as usize]));
    if was_misled {
        forged("the task's record was replaced", task.address);
    }
    if let Some(found) = checked[Role::Subjective as usize].forged {
        forged("the task's cred was replaced", found);
    }
    if let Some(found) = checked[Role::Objective as usize].forged {
        forged("the task's real_cred was replaced", found);
    }
    checked[role as usize].trusted
}
