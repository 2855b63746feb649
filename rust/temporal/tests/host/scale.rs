// SPDX-License-Identifier: GPL-2.0

//! Large machines under load, on which the threads decide when to work.
//!
//! Times are simulated. They count what the crates ask of the machine, and nothing in between.

use crate::machine::tasks::{self, MICROSECOND, MILLISECOND};
use crate::machine::{metadata, mmu, Cache, Config, System, GIB, KIB, MIB, SMALL, TIB};
use fastrand::Rng;
use ironheap_base::{Address, Block, MAX_ORDER, PAGE_SIZE};
use ironheap_slab::{Pages, SlotState};
use ironheap_temporal::{Alias, Need, PageKind, Statistic};
use std::cell::{Cell, RefCell};
use std::mem::{replace, take};

const SERVER: Config = Config {
    cpus: 128,
    nodes: 4,
    ram: 256 * GIB,
    has_struct_pages: true,
    max_slab_order: 6,
    ..SMALL
};

/// Its 64 GiB of `struct page`s would only take the host's time.
const HUGE: Config = Config {
    nodes: 8,
    ram: 4 * TIB,
    has_struct_pages: false,
    levels: 5,
    max_slab_order: MAX_ORDER,
    ..SERVER
};

/// Of so many new objects, all but one are freed at once.
const BURST: usize = 4;

/// In each step a CPU replaces one of its objects at random, and writes to that or to one of its raw
/// pages. It also uses two large blocks.
#[derive(Clone, Copy)]
struct Load {
    live: usize,
    /// Objects are large, so that there are few.
    size: usize,
    /// The time between two steps.
    rest: u64,
    scans: usize,
}

/// Sizes are in bytes, and times in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
struct Outcome {
    /// The most that there has been.
    slabs: usize,
    metadata: usize,
    quarantined: usize,
    histories: usize,
    rounds: usize,
    /// What the last scan has read and taken, and what has been freed since the end of the one
    /// before.
    read: usize,
    work: u64,
    freed: usize,
}

struct Simulation {
    system: System,
    config: Config,
    cache: Cache,
    load: Load,
    freed: Cell<usize>,
    is_over: Cell<bool>,
}

impl Simulation {
    /// Returns its objects. Its registers get the only pointers to a freed object and a freed block.
    fn fill_cpu(&self, cpu: usize) -> Vec<Address> {
        let (system, load, cpus) = (&self.system, self.load, self.config.cpus);
        let order = Block::order_for(load.size).unwrap();
        let stale = [system.alloc(&self.cache), system.alloc_large(order)];
        mmu::with(|mmu| mmu.cpus[cpu].registers = stale.map(|it| it.0));
        stale.into_iter().for_each(|it| system.free(it));
        let objects = (0..load.live / load.size / cpus).map(|_| system.alloc(&self.cache));
        Vec::from_iter(objects.inspect(|_| tasks::cond_resched()))
    }

    /// It rests with those pointers where it has written.
    fn run_cpu(&self, cpu: usize, objects: &mut [Address]) {
        let (system, size, mut random) = (&self.system, self.load.size, Rng::with_seed(cpu as u64));
        let order = Block::order_for(size).unwrap();
        let raw = system.pages(MAX_ORDER, PageKind::Kernel);
        let stale = mmu::with(|mmu| mmu.cpus[cpu].registers).map(Address);
        while !self.is_over.get() {
            let (index, new) = (random.usize(..objects.len()), system.alloc(&self.cache));
            assert_ne!(new, stale[0]);
            system.free(replace(&mut objects[index], new));
            (1..BURST).for_each(|_| system.free(system.alloc(&self.cache)));
            self.freed.set(self.freed.get() + BURST * size);
            for _ in 0..2 {
                let block = system.alloc_large(order);
                assert_ne!(block, stale[1]);
                system.free(block);
            }
            let places = [new, raw.plus(random.usize(..1 << MAX_ORDER) * PAGE_SIZE)];
            let place = places[random.usize(..2)];
            mmu::exchange(cpu, place);
            tasks::sleep(random.u64(..2 * self.load.rest));
            mmu::exchange(cpu, place);
        }
        assert_ne!(system.alias(stale[0]), Alias::Clean);
        assert!(matches!(
            system.state(stale[0]),
            None | Some(SlotState::Dead)
        ));
        assert_eq!(system.alias(stale[1]), Alias::Closed);
    }

    fn watch(&self) -> Outcome {
        use Statistic::{HistoryBytes, LastScanBytes, LastScanRounds, QuarantineBytes, Scans};
        let (system, mut outcome) = (&self.system, Outcome::default());
        let raise = |most: &mut usize, now: usize| *most = now.max(*most);
        for scan in 0..self.load.scans {
            while system.statistic(Scans) == scan {
                tasks::sleep(MILLISECOND);
                raise(&mut outcome.slabs, system.kernel(|it| it.slab_bytes));
                raise(&mut outcome.metadata, metadata::used_bytes());
                raise(&mut outcome.quarantined, system.statistic(QuarantineBytes));
                raise(&mut outcome.histories, system.statistic(HistoryBytes));
                let is_overdue = self.freed.get() > self.load.live + self.config.ram / 32;
                assert!(!is_overdue, "no scan has ended: {outcome:?}");
            }
            raise(&mut outcome.rounds, system.statistic(LastScanRounds));
            outcome.read = system.statistic(LastScanBytes);
            outcome.work = system.kernel(|it| take(&mut it.scan_work) + take(&mut it.help_work));
            outcome.freed = self.freed.take();
        }
        self.is_over.set(true);
        outcome
    }
}

/// Checks all that does not take a comparison with another load.
fn simulate(config: Config, load: Load) -> Outcome {
    let system = System::boot(config);
    let simulation = Simulation {
        cache: system.cache(load.size),
        system,
        config,
        load,
        freed: Cell::new(0),
        is_over: Cell::new(false),
    };
    let system = &simulation.system;
    let objects = vec![RefCell::new(Vec::new()); config.cpus];
    let fill = |cpu: usize| *objects[cpu].borrow_mut() = simulation.fill_cpu(cpu);
    tasks::beside(0..config.cpus, &fill, || ());
    system.rotate(Pages::Keep);
    let run = |cpu: usize| simulation.run_cpu(cpu, &mut objects[cpu].borrow_mut());
    let outcome =
        system.with_threads(|| tasks::beside(0..config.cpus, &run, || simulation.watch()));
    let (unbroken, stopped) = (
        tasks::take_longest_unbroken(),
        system.kernel(|it| it.longest_stop),
    );
    println!("{outcome:?}, {unbroken} ns without a chance to sleep, {stopped} ns in a pause");

    let most = load.live * 3 / 2 + config.ram / 64;
    assert!(outcome.slabs + outcome.metadata <= most, "more than {most}");
    assert!(outcome.histories <= config.ram / 256);
    // What fills up during a rotation comes on top, and so do the spares of the last.
    assert!(outcome.quarantined <= config.ram / 512 * 5 / 2);
    assert!(system.statistic(Statistic::Rotations) > 1);
    assert!(unbroken <= 300 * MICROSECOND && stopped <= 1100 * MICROSECOND);
    // The live slabs and the `struct page`s are four times the budget. All else, with what is read
    // again, may be as much.
    assert!(outcome.read <= 2 * 4 * outcome.freed && outcome.rounds <= 20);
    outcome
}

#[test]
fn on_256_gib_the_work_for_each_freed_byte_does_not_grow_with_the_heap() {
    let [small, large] = [GIB, 8 * GIB].map(|live| {
        let load = Load {
            live,
            size: 32 * KIB,
            rest: 4 * MILLISECOND,
            scans: 2,
        };
        let outcome = simulate(SERVER, load);
        outcome.work as f64 / outcome.freed as f64
    });
    assert!(large < 1.25 * small, "{small} {large}");
}

#[test]
fn on_256_gib_a_scan_catches_up_with_cpus_that_hardly_rest() {
    let load = Load {
        live: 2 * GIB,
        size: 32 * KIB,
        rest: 200 * MICROSECOND,
        scans: 2,
    };
    simulate(SERVER, load);
}

/// What dies during a scan leaves holes beyond the budget, and those must not wear it down.
#[test]
fn under_a_steady_load_scans_do_not_become_more_frequent() {
    let config = Config {
        cpus: 8,
        nodes: 1,
        ram: 4 * GIB,
        ..SERVER
    };
    let load = Load {
        live: 256 * MIB,
        size: 32 * KIB,
        rest: 500 * MICROSECOND,
        scans: 20,
    };
    let budget = load.live / 4 + config.ram / 256;
    assert!(simulate(config, load).freed > budget * 3 / 4);
}

#[test]
fn four_tib_work_under_five_levels() {
    let load = Load {
        live: 12 * GIB,
        size: 512 * KIB,
        rest: 64 * MILLISECOND,
        scans: 1,
    };
    simulate(HUGE, load);
}

#[test]
fn on_4_tib_each_order_has_its_cells_under_either_paging() {
    for (levels, windows) in [(4, 16 * TIB), (5, 256 * TIB)] {
        let system = System::boot(Config { levels, ..HUGE });
        assert_eq!(system.layout().bytes, windows);
        for order in 0..=MAX_ORDER {
            let block = system.alloc_large(order);
            mmu::write(127, block, 1);
            assert_eq!(mmu::read(0, mmu::direct_alias(block)), 1);
            system.free(block);
            system.rotate(Pages::Release);
            assert!(system.layer.epitaph(block).unwrap().cache.is_some());
        }
        // Two bits for each frame, and little else.
        assert!(metadata::used_bytes() < HUGE.ram / PAGE_SIZE / 4 + 16 * MIB);
    }
}

#[test]
fn on_256_gib_no_scan_follows_one_that_has_freed_nothing() {
    const SIZE: usize = 128 * KIB;
    let system = System::boot(SERVER);
    let (cache, pointers) = (
        system.cache(SIZE),
        system.pages(MAX_ORDER, PageKind::Kernel),
    );
    let mut dead = 0;
    while !system.kernel(|it| it.is_scanner_woken) {
        let [_survivor, object] = [(); 2].map(|()| system.alloc(&cache));
        mmu::write(0, pointers.plus(dead / SIZE * 8), object.0);
        system.free(object);
        dead += SIZE;
    }
    system.serve_threads();
    assert_eq!(system.statistic(Statistic::DeadBytes), dead);

    // Neither allocations, nor reclaim, nor the OOM killer get another for a while.
    for _ in 0..1000 {
        system.free(system.alloc_large(0));
        system.layer.poll();
        system.pacer.ask_for(GIB);
        system.pacer.want_scan(Need::AsLastResort);
        system.serve_threads();
        tasks::sleep(MILLISECOND);
    }
    assert_eq!(system.statistic(Statistic::Scans), 1);
}
