// SPDX-License-Identifier: GPL-2.0

//! The pause that ends a scan, on machines that do not make it easy.

use crate::machine::tasks::{self, Event, MILLISECOND};
use crate::machine::{mmu, Config, System, SMALL};
use ironheap_base::{MAX_ORDER, PAGE_SIZE};
use ironheap_slab::Pages;
use ironheap_temporal::{Alias, PageKind, Statistic};

/// Scans beside `observer`, and says how many pauses that took and how long the longest was.
fn scan(system: &System, observer: impl FnMut(Event) -> u64 + 'static) -> (usize, u64) {
    let [kept, other] = [(); 2].map(|()| system.alloc_large(0));
    mmu::with(|mmu| mmu.cpus[0].registers[0] = kept.0);
    [kept, other].into_iter().for_each(|it| system.free(it));
    tasks::observe(observer);
    system.scan(Pages::Release);
    let aliases = [kept, other].map(|it| system.alias(it));
    assert_eq!(aliases, [Alias::Closed, Alias::Clean]);
    let (pauses, longest) = system.kernel(|kernel| (kernel.pauses, kernel.longest_stop));
    assert!(longest.abs_diff(system.statistic(Statistic::LastPauseNs) as u64) < MILLISECOND / 4);
    (pauses, longest)
}

#[test]
fn a_quiet_machine_has_one_short_pause() {
    for cpus in [1, 2, 7] {
        let system = System::boot(Config { cpus, ..SMALL });
        let (pauses, longest) = scan(&system, |_| 0);
        assert!(pauses == 1 && longest < MILLISECOND / 10, "{longest}");
        assert_eq!(system.statistic(Statistic::LastScanRounds), 2);
    }
}

#[test]
fn the_others_do_not_wait_long_for_a_cpu_that_has_its_interrupts_off() {
    let mut late = 0..3;
    let (pauses, longest) = scan(&System::small(), move |event| {
        let is_late = event == Event::Stop(1) && late.next().is_some();
        u64::from(is_late) * 50 * MILLISECOND
    });
    assert!(
        pauses == 4 && longest < MILLISECOND * 6 / 10,
        "{pauses} {longest}"
    );
}

/// Writes 32 MiB just before each of the first so many pauses.
fn with_bursts(bursts: usize) -> (usize, u64) {
    let system = System::small();
    let (blocks, mut bursts) = ([(); 8].map(|()| system.alloc_large(MAX_ORDER)), 0..bursts);
    scan(&system, move |event| {
        if event == Event::Stop(1) && bursts.next().is_some() {
            for page in 0..1 << MAX_ORDER {
                (blocks.iter()).for_each(|block| mmu::write(1, block.plus(page * PAGE_SIZE), 0));
            }
        }
        0
    })
}

#[test]
fn a_pause_with_too_much_to_read_is_given_up_in_time() {
    let (pauses, longest) = with_bursts(5);
    assert!(
        pauses == 6 && longest < MILLISECOND * 11 / 10,
        "{pauses} {longest}"
    );
}

#[test]
fn a_scan_ends_even_if_no_pause_of_the_usual_length_will_do() {
    let (pauses, longest) = with_bursts(usize::MAX);
    assert!(
        (10..20).contains(&pauses) && longest < 5 * MILLISECOND,
        "{pauses} {longest}"
    );
}

#[test]
fn no_pause_begins_while_an_allocation_that_helps_has_a_page_half_read() {
    // The crew leaves the last CPU alone.
    let system = System::boot(Config { cpus: 3, ..SMALL });
    let (page, stale) = (system.pages(2, PageKind::Kernel), system.alloc_large(0));
    mmu::write(0, page, stale.0);
    system.free(stale);
    let place = system.frame_of(page).0 * PAGE_SIZE;
    tasks::observe(move |event| match (event, tasks::current_cpu()) {
        (Event::Lap, 0 | 1) => MILLISECOND / 10,
        (Event::Read(start, _), 2) if start == place => 20 * MILLISECOND,
        _ => 0,
    });
    let help = |_| {
        while system.statistic(Statistic::Scans) == 0 {
            system.help(usize::MAX);
            tasks::sleep(1000);
        }
    };
    tasks::beside([2], &help, || system.scan(Pages::Release));
    assert!(tasks::now() > 20 * MILLISECOND);
    assert_eq!(system.alias(stale), Alias::Closed);
}
