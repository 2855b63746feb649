// SPDX-License-Identifier: GPL-2.0

//! A task, and what its record holds.

use crate::gate::{Gate, SmapGate};
use crate::glue;
use crate::record::{Handle, Record, DATA_BYTES};
use crate::started::Started;
use core::cell::UnsafeCell;
use core::mem::{offset_of, size_of};
use core::sync::atomic::AtomicUsize;
use ironheap_base::{Address, Cell};
use ironheap_ksmap::{Pointers, SavedContexts, TaskCreds};
use ironheap_linux::abi::Mirrors;
use kernel::bindings::{ksmap_privilege, ksmap_task, task_struct};

pub(crate) type Contexts = SavedContexts<SmapGate>;

/// The data of a task's record. C reads its beginning inline, as `struct ksmap_task`.
#[repr(C)]
pub(crate) struct TaskData {
    privilege: UnsafeCell<ksmap_privilege>,
    pub(crate) creds: TaskCreds<Gate>,
    /// It stands for the task as an author, as its address is used again.
    pub(crate) serial: Cell<usize, Gate>,
    /// Its [`Contexts`] in protected memory if the gate is SMAP, and otherwise null.
    pub(crate) contexts: Cell<usize, Gate>,
}

const _: () = assert!(size_of::<TaskData>() <= DATA_BYTES);
const _: () = assert!(offset_of!(TaskData, creds) == offset_of!(ksmap_task, cred));
const _: () = assert!(size_of::<Contexts>() <= glue::IRONHEAP_KSMAP_CONTEXTS_BYTES as usize);

impl TaskData {
    #[inline(always)]
    pub(crate) fn of(record: &Record) -> Option<&Self> {
        // SAFETY: That is what the data of a task's record is.
        (record.is_task()).then(|| unsafe { &*(record.data().0 as *const Self) })
    }

    /// Gives a new task its parent's privilege, but for what a tracer has set.
    ///
    /// # Safety
    ///
    /// Nobody else has `self` yet.
    pub(crate) unsafe fn inherit(&self, parent: &Self) {
        // SAFETY: Both are protected. A thread may be changing the parent's seccomp state, which
        // `copy_seccomp()` then copies again under the lock.
        unsafe {
            let privilege = ksmap_privilege {
                ptracer_cred: core::ptr::null(),
                seccomp_suspended: false,
                ..parent.privilege.get().read_volatile()
            };
            let place = core::ptr::NonNull::new_unchecked(self.privilege.get());
            <Gate as ironheap_base::Store>::initialize(place, privilege)
        }
    }
}

/// A `struct task_struct`, none of whose fields is believed.
#[repr(transparent)]
pub(crate) struct Task(UnsafeCell<()>);

// SAFETY: It stands only for the address, and no field is reached but by its offset.
unsafe impl Mirrors<task_struct> for Task {}

impl Task {
    #[inline(always)]
    pub(crate) fn address(&self) -> Address {
        Address(self.0.get() as usize)
    }

    /// # Safety
    ///
    /// The field at `offset` is an integer or a pointer, and `T` an atomic of its size.
    #[inline(always)]
    unsafe fn field<T>(&self, offset: u32) -> &T {
        // SAFETY: It lies in the task.
        unsafe { &*(self.address().plus(offset as usize).0 as *const T) }
    }

    #[inline(always)]
    pub(crate) fn handle(&self) -> &Handle {
        // SAFETY: It is an `unsigned int`.
        unsafe { self.field(glue::IRONHEAP_TASK_KSMAP_RECORD) }
    }

    #[inline(always)]
    pub(crate) fn pointers(&self) -> Pointers<'_> {
        // SAFETY: Each is a pointer or an `unsigned long`.
        let word = |offset| unsafe { self.field::<AtomicUsize>(offset) };
        Pointers {
            task: self.address(),
            real: word(glue::IRONHEAP_TASK_REAL_CRED),
            acting: word(glue::IRONHEAP_TASK_CRED),
            seal: word(glue::IRONHEAP_TASK_KSMAP_SEAL),
            tag: word(glue::IRONHEAP_TASK_KSMAP_TAG),
        }
    }

    #[inline(always)]
    pub(crate) fn data(&self, layer: Started) -> Option<&TaskData> {
        TaskData::of(self.handle().find(layer)?)
    }

    /// The same, if it is in the record at `place`.
    ///
    /// # Safety
    ///
    /// `place` is from `ksmap_record_at()`. If that is not mapped, the task oopses.
    #[inline(always)]
    pub(crate) unsafe fn data_at(&self, place: Address) -> Option<&TaskData> {
        // SAFETY: It lies in the records' pool, and is aligned.
        TaskData::of(unsafe { self.handle().own_at(place) }?)
    }

    #[inline(always)]
    pub(crate) fn serial(&self, layer: Started) -> Option<usize> {
        Some(self.data(layer)?.serial.get())
    }

    /// For entry code.
    #[inline(always)]
    pub(crate) fn contexts(&self) -> Option<&Contexts> {
        let data = TaskData::of(self.handle().find_pinned()?)?;
        // SAFETY: It is null, or leads to contexts that last as long as the record.
        unsafe { (data.contexts.get() as *const Contexts).as_ref() }
    }
}
