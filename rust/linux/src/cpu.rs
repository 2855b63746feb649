// SPDX-License-Identifier: GPL-2.0

//! The current CPU, and preemption.
//!
//! A call to C is never inlined, so the fast paths reach `pcpu_hot` with instructions of their own.
//! `sync.c` asserts its layout.

use crate::glue;
use crate::heap::machine;
use crate::platform::Linux;
use core::arch::asm;
use core::marker::PhantomData;
use ironheap_base::{Cpus, Node};

/// # Invariants
///
/// Preemption was disabled once for this value, on this CPU.
pub(crate) struct Pin(PhantomData<*const ()>);

impl Drop for Pin {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: By the type's invariants.
        unsafe { preemption::enable() }
    }
}

// SAFETY: A task that cannot be preempted stays on its CPU, where interrupts nest, and is an RCU
// reader. `nr_cpu_ids` is final before the allocator starts, and is above every CPU's number.
unsafe impl Cpus for Linux {
    type Pin = Pin;

    #[inline(always)]
    fn pin() -> Pin {
        preemption::disable();
        Pin(PhantomData)
    }

    #[inline(always)]
    fn current(_pin: &Pin) -> usize {
        let cpu: usize;
        // SAFETY: It reads `pcpu_hot.cpu_number`. As it is not `pure`, it stays inside the pin.
        unsafe {
            asm!(
                "mov {cpu:e}, dword ptr gs:[rip + pcpu_hot + 12]",
                cpu = out(reg) cpu,
                options(nostack, preserves_flags, readonly),
            );
        }
        cpu
    }

    #[inline]
    fn possible() -> usize {
        machine().cpus
    }

    #[inline]
    fn local_node() -> Node {
        // SAFETY: It only reads a number.
        Node(unsafe { glue::ironheap_local_node() } as u16)
    }
}

/// What `preempt_disable()` and `preempt_enable()` come to in a distribution's kernel.
#[cfg(all(
    CONFIG_PREEMPT_DYNAMIC,
    not(any(CONFIG_DEBUG_PREEMPT, CONFIG_TRACE_PREEMPT_TOGGLE))
))]
mod preemption {
    use core::arch::asm;

    #[inline(always)]
    pub(super) fn disable() {
        // SAFETY: It raises `pcpu_hot.preempt_count`, and is a compiler barrier.
        unsafe { asm!("inc dword ptr gs:[rip + pcpu_hot + 8]", options(nostack)) }
    }

    /// # Safety
    ///
    /// It undoes one [`disable`].
    #[inline(always)]
    pub(super) unsafe fn enable() {
        // SAFETY: The count is zero only when the task can be preempted and should be. The static
        // call leads to nothing or to a thunk that saves every register. objtool needs to find the
        // call's key among this object's symbols.
        unsafe {
            asm!(
                "dec dword ptr gs:[rip + pcpu_hot + 8]",
                "jnz 2f",
                "call __SCT__preempt_schedule",
                "2:",
                ".pushsection .discard.addressable, \"aw\"",
                ".quad __SCK__preempt_schedule",
                ".popsection",
            );
        }
    }
}

#[cfg(not(all(
    CONFIG_PREEMPT_DYNAMIC,
    not(any(CONFIG_DEBUG_PREEMPT, CONFIG_TRACE_PREEMPT_TOGGLE))
)))]
mod preemption {
    use crate::glue;

    #[inline(always)]
    pub(super) fn disable() {
        // SAFETY: It can be called in any context.
        unsafe { glue::ironheap_preempt_disable() }
    }

    /// # Safety
    ///
    /// It undoes one [`disable`].
    #[inline(always)]
    pub(super) unsafe fn enable() {
        // SAFETY: The caller vouches for it.
        unsafe { glue::ironheap_preempt_enable() }
    }
}
