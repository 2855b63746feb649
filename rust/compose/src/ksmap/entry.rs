// SPDX-License-Identifier: GPL-2.0

//! What the interrupt entry path calls, with interrupts off, for an interrupted kernel context.
//! `task` is the current one, and `offset` what it says of its record.

use super::boot::root;
use super::gate::with_key_open;
use crate::report::report_at;
use core::ffi::c_ulong;
use ironheap_base::{Address, Mistake};
use ironheap_ksmap::Registers;

/// Keeps a copy of a context that had the gate open, and says whether there was room.
#[no_mangle]
#[link_section = ".noinstr.text"]
extern "C" fn ironheap_frame_enter(
    task: Address,
    offset: u32,
    registers: &Registers,
    emulates: bool,
) -> bool {
    let Some(record) = root().tasks.find(task, offset) else {
        return false;
    };
    with_key_open(|| record.frames.push(registers, emulates).is_ok())
}

/// Puts the context right, and says whether it had been changed. If it is `leaving`, its copy goes.
#[no_mangle]
#[link_section = ".noinstr.text"]
extern "C" fn ironheap_frame_check(
    task: Address,
    offset: u32,
    registers: &Registers,
    leaving: bool,
) -> bool {
    let Some(record) = root().tasks.find(task, offset) else {
        return true;
    };
    if record.frames.ignores(registers) {
        return false;
    }
    let changed = record.frames.restore(registers);
    if leaving {
        with_key_open(|| record.frames.pop(registers));
    }
    changed
}

/// Follows a change that the kernel made on purpose.
#[no_mangle]
extern "C" fn ironheap_frame_accept(task: Address, offset: u32, registers: &Registers) {
    if let Some(record) = root().tasks.find(task, offset) {
        with_key_open(|| record.frames.accept(registers));
    }
}

#[no_mangle]
extern "C" fn ironheap_frames_abandon(task: Address, offset: u32) {
    if let Some(record) = root().tasks.find(task, offset) {
        with_key_open(|| record.frames.abandon());
    }
}

#[no_mangle]
extern "C" fn ironheap_report_changed_registers(registers: Address, interrupted: c_ulong) {
    report_at(Mistake::ChangedRegisters, registers, interrupted)
}
