// SPDX-License-Identifier: GPL-2.0

//! All of the allocator's assembly, and the only Rust that knows where Linux keeps per-CPU data.
//!
//! A call to C is never inlined, so the fast paths reach `pcpu_hot` with instructions of their own.
//! `core/sync.c` asserts the offsets and masks.

use core::arch::asm;

pub(crate) use preemption::{disable as disable_preemption, enable as enable_preemption};

/// It is right for as long as the task cannot be preempted.
#[inline(always)]
pub(crate) fn cpu_number() -> usize {
    let cpu: usize;
    // SAFETY: It reads `pcpu_hot.cpu_number`. As it is not `pure`, it stays where it is written.
    unsafe {
        asm!(
            "mov {cpu:e}, dword ptr gs:[rip + pcpu_hot + 12]",
            cpu = out(reg) cpu,
            options(nostack, preserves_flags, readonly),
        );
    }
    cpu
}

/// The low bits of `jiffies`.
#[inline(always)]
pub(crate) fn tick() -> u16 {
    let tick: u32;
    // SAFETY: It only reads that variable.
    unsafe {
        asm!(
            "mov {tick:e}, dword ptr [rip + jiffies_64]",
            tick = out(reg) tick,
            options(nostack, preserves_flags, readonly),
        );
    }
    tick as u16
}

/// Adds 0 in a task, 1 in a soft interrupt and 2 in a hard one. An NMI counts as a hard one.
#[inline(always)]
pub fn plus_interrupt_level(mut number: usize) -> usize {
    // SAFETY: It only reads `pcpu_hot.preempt_count`.
    unsafe {
        asm!(
            "test dword ptr gs:[rip + pcpu_hot + 8], 0xf0100",
            "jz 2f",
            "inc {number}",
            "test dword ptr gs:[rip + pcpu_hot + 8], 0xf0000",
            "jz 2f",
            "inc {number}",
            "2:",
            number = inout(reg) number,
            options(nostack, readonly),
        );
    }
    number
}

/// Begins to fetch a line, and its translation.
#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: It has no effect that a program can see, and never faults.
    unsafe { asm!("prefetcht0 [{}]", in(reg) address, options(nostack, nomem, preserves_flags)) }
}

/// Adds to this CPU's counts of the bytes in dead slots: that of all caches, and `counter`. The sums
/// wrap.
///
/// # Safety
///
/// `counter` is a per-CPU word.
#[inline(always)]
pub(crate) unsafe fn count_dead(counter: usize, bytes: usize) {
    // SAFETY: Each is `this_cpu_add()`, which no interrupt can split.
    unsafe {
        asm!(
            "add qword ptr gs:[rip + ironheap_dead_bytes_here], {bytes}",
            "add qword ptr gs:[{counter}], {bytes}",
            counter = in(reg) counter,
            bytes = in(reg) bytes,
            options(nostack),
        );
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
    pub(crate) fn disable() {
        // SAFETY: It raises `pcpu_hot.preempt_count`, and is a compiler barrier.
        unsafe { asm!("inc dword ptr gs:[rip + pcpu_hot + 8]", options(nostack)) }
    }

    /// # Safety
    ///
    /// It undoes one [`disable`].
    #[inline(always)]
    pub(crate) unsafe fn enable() {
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
    pub(crate) fn disable() {
        // SAFETY: It can be called in any context.
        unsafe { glue::ironheap_preempt_disable() }
    }

    /// # Safety
    ///
    /// It undoes one [`disable`].
    #[inline(always)]
    pub(crate) unsafe fn enable() {
        // SAFETY: The count is above zero, as this follows a `disable`.
        unsafe { glue::ironheap_preempt_enable() }
    }
}
