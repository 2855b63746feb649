// SPDX-License-Identifier: GPL-2.0

//! The current CPU, and the scheduler.

use crate::machine::machine;
use crate::{arch, glue};
use core::marker::PhantomData;
use ironheap_base::{Cpus, Node};

/// # Invariants
///
/// Preemption was disabled once for this value, on this CPU.
pub struct Pin(PhantomData<*const ()>);

impl Drop for Pin {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: Preemption was disabled for this value, which has not left its CPU.
        unsafe { arch::enable_preemption() }
    }
}

/// Linux's CPUs.
pub struct Cpu;

// SAFETY: A task that cannot be preempted stays on its CPU, where interrupts nest, and is an RCU
// reader. `nr_cpu_ids` is final before the allocator starts, and is above every CPU's number.
unsafe impl Cpus for Cpu {
    type Pin = Pin;

    #[inline(always)]
    fn pin() -> Pin {
        arch::disable_preemption();
        Pin(PhantomData)
    }

    #[inline(always)]
    fn current(_pin: &Pin) -> usize {
        arch::cpu_number()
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

    #[inline(always)]
    fn tick() -> u16 {
        arch::tick()
    }
}

/// Implements [`Cpus`] for a platform as [`Cpu`] does.
#[macro_export]
macro_rules! impl_cpus {
    ($platform:ty $(where $($parameter:ident: $bound:path),+)?) => {
        // SAFETY: Each method is that of `Cpu`.
        unsafe impl$(<$($parameter: $bound),+>)? ironheap_base::Cpus for $platform {
            type Pin = $crate::cpu::Pin;

            #[inline(always)]
            fn pin() -> Self::Pin {
                <$crate::cpu::Cpu as ironheap_base::Cpus>::pin()
            }

            #[inline(always)]
            fn current(pin: &Self::Pin) -> usize {
                <$crate::cpu::Cpu as ironheap_base::Cpus>::current(pin)
            }

            #[inline]
            fn possible() -> usize {
                <$crate::cpu::Cpu as ironheap_base::Cpus>::possible()
            }

            #[inline]
            fn local_node() -> ironheap_base::Node {
                <$crate::cpu::Cpu as ironheap_base::Cpus>::local_node()
            }

            #[inline(always)]
            fn tick() -> u16 {
                <$crate::cpu::Cpu as ironheap_base::Cpus>::tick()
            }
        }
    };
}

/// `cond_resched()`, for a caller that may sleep.
#[inline]
pub fn cond_resched() {
    // SAFETY: It takes no argument and touches nothing of the caller's.
    unsafe { glue::ironheap_cond_resched() }
}
