// SPDX-License-Identifier: GPL-2.0

//! What the interrupt entry path calls, with interrupts off, for an interrupted kernel context.
//! `task` is the current one, and the gate is SMAP.
//!
//! What lies in `.noinstr.text` must have all of its work inlined, and must not panic.

use crate::arch::with_key_open;
use crate::glue;
use crate::task::Task;
use core::ffi::c_ulong;
use ironheap_base::Address;
use ironheap_ksmap::{mistakes, Registers};
use ironheap_linux::abi::Mirrors;
use ironheap_linux::export;
use ironheap_linux::report::report_at;
use kernel::bindings::pt_regs;

#[repr(transparent)]
struct PtRegs(Registers);

// SAFETY: `entry.c` asserts the size of the structure, and where its flags and error code are.
unsafe impl Mirrors<pt_regs> for PtRegs {}

export!(
    /// Saves a copy of a context that had the gate open, and says whether it could.
    #[link_section = ".noinstr.text"]
    fn ironheap_context_save(task: &Task, regs: &PtRegs, emulates: bool) -> bool {
        let Some(contexts) = task.contexts() else {
            return false;
        };
        with_key_open(|| contexts.push(&regs.0, emulates).is_ok())
    }

    /// Puts the context right, and says whether it had been changed. If it is `leaving`, its copy
    /// goes.
    #[link_section = ".noinstr.text"]
    fn ironheap_context_check(task: &Task, regs: &PtRegs, leaving: bool) -> bool {
        let Some(contexts) = task.contexts() else {
            return true;
        };
        if contexts.ignores(&regs.0) {
            return false;
        }
        let changed = contexts.restore(&regs.0);
        if leaving {
            with_key_open(|| contexts.pop(&regs.0));
        }
        changed
    }

    /// Follows a change that the kernel made on purpose.
    fn ironheap_context_accept(task: &Task, regs: &PtRegs) {
        if let Some(contexts) = task.contexts() {
            with_key_open(|| contexts.accept(&regs.0));
        }
    }

    fn ironheap_contexts_abandon(task: &Task) {
        if let Some(contexts) = task.contexts() {
            with_key_open(|| contexts.abandon());
        }
    }

    fn ironheap_report_changed_registers(regs: Address, interrupted: c_ulong) {
        report_at(mistakes::CHANGED_REGISTERS, regs, interrupted)
    }
);
