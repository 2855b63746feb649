// SPDX-License-Identifier: GPL-2.0

//! The collector's queue, what it does for each job, and who waits for it.

use crate::system::{write, System, LAYOUT, RAM};
use ironheap_base::PAGE_SIZE;
use ironheap_temporal::{Job, Method, PageKind, Queue, Statistic};

fn quarantine(system: &System, pages: usize) {
    let cache = system.cache(PAGE_SIZE, 0);
    (0..pages).for_each(|_| system.free(system.alloc(&cache)));
}

fn limit_pages(system: &System) -> usize {
    system.statistic(Statistic::QuarantineLimit) / PAGE_SIZE
}

fn rotations_and_scans(system: &System) -> [usize; 2] {
    [Statistic::Rotations, Statistic::Scans].map(|it| system.statistic(it))
}

#[test]
fn a_run_takes_all_jobs_and_does_the_most_urgent() {
    let queue = Queue::new();
    assert_eq!(queue.begin_run(), None);
    assert!(queue.add(Job::Routine) && !queue.add(Job::Routine));
    let ticket = queue.add_for_ticket(Job::AvertOom);
    assert!(queue.add(Job::Reclaim) && queue.has_pending());
    assert_eq!(queue.begin_run(), Some((Job::AvertOom, ticket)));
    assert!(!queue.has_pending());
}

#[test]
fn a_job_is_not_done_by_the_run_that_is_under_way() {
    let queue = Queue::new();
    let first = queue.add_for_ticket(Job::Routine);
    queue.begin_run();
    let second = queue.add_for_ticket(Job::Routine);
    assert!(!queue.has_ended(first));
    queue.end_run(first);
    assert!(queue.has_ended(first) && !queue.has_ended(second));
    assert_eq!(queue.begin_run(), Some((Job::Routine, second)));
    queue.end_run(second);
    assert!(queue.has_ended(first) && queue.has_ended(second));
}

#[test]
fn a_full_quarantine_wakes_the_thread_once_and_is_rotated() {
    let system = System::boot(Method::Unmap);
    // Or page tables would call for a scan.
    system.pacer.budget().scale(RAM << 10, Some(1));
    let limit = limit_pages(&system);
    quarantine(&system, limit - 1);
    assert_eq!(system.wakes.get(), 0);
    quarantine(&system, 2);
    assert_eq!(system.wakes.get(), 1);
    system.serve_queue();
    assert_eq!(rotations_and_scans(&system), [1, 0]);
    assert_eq!(system.statistic(Statistic::QuarantineBytes), 0);
    assert_eq!(
        system.statistic(Statistic::ReleasedBytes),
        (limit + 1) * PAGE_SIZE
    );
    assert!(system.waits.borrow().is_empty() && !system.pacer.queue().has_pending());
}

#[test]
fn allocations_wait_for_a_thread_that_is_behind_but_not_for_ever() {
    let system = System::boot(Method::Unmap);
    system.pacer.budget().scale(RAM << 10, Some(1));
    system.is_thread_running.set(false);
    quarantine(&system, 2 * limit_pages(&system) + 2);
    assert_eq!(system.waits.take(), [100, 100]);
    system.pacer.throttle(system.windows, 0, false);
    assert_eq!(system.waits.take(), []);
}

#[test]
fn reclaim_drains_a_quarantine_that_a_routine_job_leaves() {
    let system = System::boot(Method::Unmap);
    system.pacer.budget().scale(RAM << 10, Some(1));
    let worthwhile = limit_pages(&system) / 8;
    quarantine(&system, worthwhile - 1);
    assert_eq!(system.pacer.reclaimable_pages(), 0);
    quarantine(&system, 1);
    system.pacer.queue().add(Job::Routine);
    system.serve_queue();
    assert_eq!(system.pacer.reclaimable_pages(), worthwhile);
    for _ in 0..2 {
        system.pacer.reclaim();
        assert_eq!(rotations_and_scans(&system), [1, 0]);
    }
}

#[test]
fn a_trickle_of_frees_does_not_hold_the_oom_killer_off() {
    let system = System::boot(Method::Unmap);
    system.pacer.budget().scale(RAM << 10, Some(1));
    let worthwhile = limit_pages(&system) / 8;
    for (pages, reported) in [(worthwhile - 1, 0), (worthwhile, worthwhile)] {
        quarantine(&system, pages);
        assert_eq!(system.pacer.avert_oom(), reported);
        assert_eq!(system.statistic(Statistic::QuarantineBytes), 0);
    }
    assert_eq!(system.waits.take(), [5000, 5000]);
}

#[test]
fn only_the_oom_killer_gets_a_scan_for_a_small_gain() {
    let system = System::boot(Method::Unmap);
    // The two page tables are 1/256 of this.
    system.pacer.budget().scale(512 * PAGE_SIZE, None);
    quarantine(&system, 1);
    system.pacer.reclaim();
    assert_eq!(rotations_and_scans(&system), [1, 0]);
    system.pacer.avert_oom();
    assert_eq!(rotations_and_scans(&system), [2, 1]);
}

#[test]
fn a_frame_without_a_clean_alias_is_passed_over_and_calls_for_a_scan() {
    let system = System::boot(Method::Unmap);
    system.pacer.budget().scale(RAM << 10, None);
    let (cache, page) = (system.cache(PAGE_SIZE, 0), system.page(PageKind::Kernel));
    let frame_of = |object: ironheap_base::Address| object.0 % (1 << LAYOUT.shift);
    let used = Vec::from_iter((0..LAYOUT.count / 2).map(|index| {
        let object = system.alloc(&cache);
        write(page.plus(8 * index), object);
        system.free(object);
        system.scan();
        frame_of(object)
    }));
    assert!(used.iter().all(|&frame| frame == used[0]) && system.wakes.get() == 0);
    assert_ne!(frame_of(system.alloc(&cache)), used[0]);
    system.serve_queue();
    assert_eq!(system.statistic(Statistic::Scans), used.len() + 1);
}
