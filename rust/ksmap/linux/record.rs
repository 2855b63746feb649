// SPDX-License-Identifier: GPL-2.0

//! Records, and the way to one from its handle. `<linux/ksmap_record.h>` describes both.

use crate::gate::Gate;
use crate::glue::{self, gfp_t};
use crate::started::Started;
use crate::state::{state, State};
use crate::window::Window;
use crate::{arch, private};
use core::ffi::{c_uint, c_ulong};
use core::mem::size_of;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::{ptr, slice};
use ironheap_base::{Address, Cell, Cpus};
use ironheap_ksmap::{mistakes, BLOCK_BYTES};
use ironheap_linux::abi::Mirrors;
use ironheap_linux::cpu::Cpu;
use ironheap_linux::export;
use ironheap_linux::report::{report_at, report_fatal_at};
use kernel::bindings::{ksmap_privilege, KSMAP_RECORD_DATA, KSMAP_RECORD_SIZE};

const RECORD_BYTES: usize = KSMAP_RECORD_SIZE as usize;
pub(crate) const DATA_BYTES: usize = KSMAP_RECORD_DATA as usize;

/// How a `struct ksmap_record` begins.
///
/// # Invariants
///
/// It is in the records' pool, at a multiple of [`RECORD_BYTES`]. While it names a handle, it is a
/// live record. Nothing else in that pool can be taken for a handle's address.
#[repr(C)]
pub(crate) struct Record {
    handle: Cell<usize, Gate>,
    is_task: Cell<usize, Gate>,
}

const _: () = assert!(size_of::<Record>() + DATA_BYTES == RECORD_BYTES);

impl Record {
    #[inline(always)]
    fn address(&self) -> Address {
        Address(ptr::from_ref(self) as usize)
    }

    #[inline(always)]
    pub(crate) fn data(&self) -> Address {
        self.address().plus(size_of::<Self>())
    }

    #[inline(always)]
    pub(crate) fn is_task(&self) -> bool {
        self.is_task.get() != 0
    }

    /// Frees it.
    ///
    /// # Safety
    ///
    /// Its owner has ended, and nobody uses it again.
    pub(crate) unsafe fn end(&self, layer: Started, caller: c_ulong) {
        let (place, _window) = (self.address(), Window::open());
        self.handle.set(0);
        // It cannot be refused, as the record was live.
        _ = (layer.protected().heap()).free(place, None, Address(caller as usize));
    }
}

/// The offset of a record, in ordinary memory.
#[repr(transparent)]
pub(crate) struct Handle(AtomicU32);

// SAFETY: It is one.
unsafe impl Mirrors<c_uint> for Handle {}

impl Handle {
    #[inline(always)]
    fn address(&self) -> usize {
        ptr::from_ref(self) as usize
    }

    /// # Safety
    ///
    /// `place` is mapped, and lies in the records' pool at a multiple of [`RECORD_BYTES`].
    #[inline(always)]
    pub(crate) unsafe fn own_at(&self, place: Address) -> Option<&'static Record> {
        // SAFETY: Any bytes there are valid cells.
        let record = unsafe { &*(place.0 as *const Record) };
        (record.handle.get() == self.address()).then_some(record)
    }

    /// Its record, if it leads there.
    #[inline(always)]
    fn follow(&self, state: &State) -> Option<&'static Record> {
        let offset = self.0.load(Relaxed) as usize & !(RECORD_BYTES - 1);
        let place = state.records.base().plus(offset);
        // SAFETY: It is aligned, and in a block of the pool.
        (state.records.has_block_at(place)).then(|| unsafe { self.own_at(place) })?
    }

    /// Its record, wherever it leads. It calls nothing, and cannot panic. Preemption is off.
    #[inline(always)]
    pub(crate) fn find_pinned(&self) -> Option<&'static Record> {
        let state = state()?;
        if let Some(record) = self.follow(state) {
            return Some(record);
        }
        state.records.find_block(
            #[inline(always)]
            |block| {
                let mut offset = 0;
                while offset < BLOCK_BYTES {
                    // SAFETY: It is aligned, and in a block that stays while preemption is off.
                    if let Some(record) = unsafe { self.own_at(block.plus(offset)) } {
                        return Some(record);
                    }
                    offset = offset.wrapping_add(RECORD_BYTES);
                }
                None
            },
        )
    }

    /// The same for any caller.
    #[inline(always)]
    pub(crate) fn find(&self, layer: Started) -> Option<&'static Record> {
        #[cold]
        #[inline(never)]
        fn search(handle: &Handle) -> Option<&'static Record> {
            let _pin = Cpu::pin();
            handle.find_pinned()
        }
        self.follow(layer.state()).or_else(|| search(self))
    }

    /// Has it lead to `record`, and says whether it led elsewhere.
    pub(crate) fn point_at(&self, state: &State, record: &Record) -> bool {
        let offset = record.address().offset_from(state.records.base()) as u32;
        self.0.load(Relaxed) != offset && self.0.swap(offset, Relaxed) != offset
    }

    /// Makes the record at `place` its own.
    ///
    /// # Safety
    ///
    /// `place` is an unused slot of the records' pool, whose data has been filled in.
    pub(crate) unsafe fn claim(&self, state: &State, place: Address, is_task: bool) {
        // SAFETY: The slot fits a record, and any bytes are valid cells.
        let record = unsafe { &*(place.0 as *const Record) };
        record.is_task.set(is_task.into());
        record.handle.publish(self.address());
        self.point_at(state, record);
    }

    /// Gives it a record, whose zeroed data `fill` is shown first. Fails if there is no memory.
    #[inline(always)]
    pub(crate) fn start(
        &self,
        layer: Started,
        is_task: bool,
        (gfp, caller): (gfp_t, c_ulong),
        fill: impl FnOnce(Address),
    ) -> Option<Address> {
        let (cache, caller) = (private::caches()?.records, Address(caller as usize));
        layer
            .protected()
            .alloc_and_fill(cache, gfp, caller, |place| {
                fill(place.plus(size_of::<Record>()));
                // SAFETY: It is a new object of the cache whose slabs lie in that pool.
                unsafe { self.claim(layer.state(), place, is_task) };
                place
            })
    }
}

// SAFETY: Only the entry points below use it, and C calls them only while the layer is on.
const STARTED: Started = unsafe { Started::assume() };

export!(
    /// Returns the record, or null if there was no memory.
    ///
    /// # Safety
    ///
    /// `data` holds that many bytes.
    unsafe fn ironheap_record_start(
        handle: &Handle,
        data: *const u8,
        bytes: usize,
        gfp: gfp_t,
        caller: c_ulong,
    ) -> Address {
        // SAFETY: The record is new, and the bytes fit in its data.
        let fill = |to| unsafe { arch::write(to, data, bytes.min(DATA_BYTES)) };
        (handle.start(STARTED, false, (gfp, caller), fill)).unwrap_or(Address(0))
    }

    /// Writes to a task's privilege, or to the data of another record. If that fails, the caller
    /// must oops.
    ///
    /// # Safety
    ///
    /// `from` holds that many bytes, and nobody else writes those of the record.
    unsafe fn ironheap_record_write(
        handle: &Handle,
        is_task: bool,
        offset: usize,
        from: *const u8,
        bytes: usize,
        caller: c_ulong,
    ) -> bool {
        let room = match is_task {
            true => size_of::<ksmap_privilege>(),
            false => DATA_BYTES,
        };
        let fits = offset.checked_add(bytes).is_some_and(|end| end <= room);
        let Some(record) = (handle.find(STARTED)).filter(|it| fits && it.is_task() == is_task)
        else {
            report_fatal_at(mistakes::REFUSED_WRITE, Address(handle.address()), caller);
            return false;
        };
        let to = record.data().plus(offset);
        // SAFETY: The bytes lie in a live record's data, where they are the caller's to write.
        unsafe {
            if slice::from_raw_parts(to.0 as *const u8, bytes) != slice::from_raw_parts(from, bytes)
            {
                arch::write(to, from, bytes)
            }
        }
        true
    }

    /// # Safety
    ///
    /// The handle's owner has ended.
    unsafe fn ironheap_record_end(handle: &Handle, caller: c_ulong) {
        match handle.find(STARTED).filter(|record| !record.is_task()) {
            // SAFETY: It is that owner's.
            Some(record) => unsafe { record.end(STARTED, caller) },
            None => report_at(mistakes::REFUSED_WRITE, Address(handle.address()), caller),
        }
    }

    /// The slow path of a handle that leads to another's record. Puts it right, reports that, and
    /// returns its data. If that is null, the caller must oops.
    fn ironheap_record_check(handle: &Handle, caller: c_ulong) -> Address {
        let address = Address(handle.address());
        let Some(record) = handle.find(STARTED) else {
            report_fatal_at(mistakes::HANDLE_REPLACED, address, caller);
            return Address(0);
        };
        match (handle.point_at(STARTED.state(), record), record.is_task()) {
            (true, true) => report_at(mistakes::RECORD_REPLACED, address, caller),
            (true, false) => report_at(mistakes::HANDLE_REPLACED, address, caller),
            (false, _) => {}
        }
        record.data()
    }

    fn ironheap_report_changed(
        what: kernel::bindings::ksmap_change,
        copy: Address,
        caller: c_ulong,
    ) {
        use kernel::bindings::*;
        #[allow(non_upper_case_globals)]
        let mistake = match what {
            ksmap_change_KSMAP_CHANGED_PTRACER => mistakes::PTRACER_CHANGED,
            ksmap_change_KSMAP_CHANGED_SECCOMP => mistakes::SECCOMP_CHANGED,
            ksmap_change_KSMAP_CHANGED_NO_NEW_PRIVS => mistakes::NO_NEW_PRIVS_CHANGED,
            _ => mistakes::USER_NS_CHANGED,
        };
        report_at(mistake, copy, caller)
    }
);
