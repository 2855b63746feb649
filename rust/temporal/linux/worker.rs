// SPDX-License-Identifier: GPL-2.0

//! The collector's thread, which is in `worker.c`, and its queue.

use crate::glue;
use core::ffi::c_ulong;
use ironheap_linux::{cpu, export};
use ironheap_temporal::{Job, Pacer, Ticket, Worker};

pub(crate) static PACER: Pacer<Thread> = Pacer::new(Thread);

pub(crate) struct Thread;

impl Worker for Thread {
    #[inline]
    fn wake(&self) {
        // SAFETY: It can be called in any context.
        unsafe { glue::ironheap_wake_collector() }
    }

    #[inline]
    fn can_be_awaited(&self) -> bool {
        // SAFETY: It only compares pointers.
        unsafe { glue::ironheap_can_await_collector() }
    }

    #[inline]
    fn wait_for(&self, run: Ticket, milliseconds: u32) {
        // SAFETY: The pacer waits only for a caller that may sleep, and only if there is a thread.
        unsafe { glue::ironheap_await_collector(run.0 as c_ulong, milliseconds) }
    }

    #[inline]
    fn cond_resched(&self) {
        cpu::cond_resched()
    }

    #[inline]
    fn dead_bytes(&self) -> usize {
        // SAFETY: It only adds up numbers.
        unsafe { ironheap_linux::glue::ironheap_dead_bytes() }
    }
}

export!(
    /// For the thread's start, by when anything may be due.
    fn ironheap_queue_routine_job() {
        PACER.queue().add(Job::Routine);
    }

    fn ironheap_has_pending_job() -> bool {
        PACER.queue().has_pending()
    }

    fn ironheap_has_run_ended(ticket: usize) -> bool {
        PACER.queue().has_ended(Ticket(ticket))
    }

    fn ironheap_reclaimable_pages() -> usize {
        PACER.reclaimable_pages()
    }

    /// It sleeps.
    fn ironheap_reclaim_quarantine() {
        PACER.reclaim()
    }

    /// It sleeps, and returns how many pages to tell the OOM killer of.
    fn ironheap_avert_oom() -> usize {
        PACER.avert_oom()
    }
);
