// SPDX-License-Identifier: GPL-2.0

//! A task on each CPU that takes random steps, beside rotations and scans. Any task can be held up
//! at any point, also while it is pinned or in a pause.

use super::LOST;
use crate::machine::tasks::{self, MICROSECOND};
use crate::machine::{memory, mmu, Cache, Config, System};
use fastrand::Rng;
use ironheap_base::{Address, PAGE_SIZE};
use ironheap_slab::{Pages, Policy, SlotState};
use ironheap_temporal::{Alias, PageKind, Statistic};
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ops::Range;

const HOLDERS: usize = 24;
const MOST_POINTERS: usize = 8;
const USER_DATA: usize = 256;
const SIZES: [usize; 3] = [512, 1024, 2048];

/// Some have a leaf to themselves, or two.
const ORDERS: [u8; 12] = [0, 0, 0, 0, 0, 1, 1, 3, 3, 4, 6, 8];

/// A place for a pointer.
#[derive(Clone, Copy)]
struct Holder {
    address: Address,
    owner: Owner,
}

#[derive(Clone, Copy)]
enum Owner {
    Heap(Address),
    Pages(Address, u8),
    Lasting,
}

/// What a run has come across.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    pub moves: usize,
    /// Of addresses whose pointer had been dropped.
    pub reuses: usize,
    pub failed_pauses: usize,
    pub help: u64,
}

struct Workload {
    system: System,
    random: RefCell<Rng>,
    /// The last has user data.
    caches: Vec<Cache>,
    /// Those that no task is using, without a pointer and with one.
    empty: RefCell<Vec<Holder>>,
    full: RefCell<Vec<Holder>>,
    /// The freed objects that there is a pointer to, and those that there was one to.
    targets: RefCell<Vec<Range<Address>>>,
    forgotten: RefCell<BTreeSet<Address>>,
    coverage: RefCell<Coverage>,
}

fn pointer_of(cpu: usize) -> Option<Address> {
    Some(Address(mmu::with(|mmu| mmu.cpus[cpu].registers[0]))).filter(|it| it.0 != 0)
}

fn set_pointer(cpu: usize, pointer: Address) {
    mmu::with(|mmu| mmu.cpus[cpu].registers[0] = pointer.0)
}

impl Workload {
    fn below(&self, end: usize) -> usize {
        self.random.borrow_mut().usize(..end)
    }

    fn pick(&self, holders: &RefCell<Vec<Holder>>) -> Option<Holder> {
        let mut holders = holders.borrow_mut();
        let count = holders.len();
        (count != 0).then(|| holders.swap_remove(self.below(count)))
    }

    fn rest(&self, most_bits: usize) {
        tasks::sleep(100 << self.below(most_bits))
    }

    fn alloc(&self) -> Range<Address> {
        let (start, bytes) = match self.below(2 * SIZES.len()) {
            cache if cache < SIZES.len() => (self.system.alloc(&self.caches[cache]), SIZES[cache]),
            _ => {
                let order = ORDERS[self.below(ORDERS.len())];
                (self.system.alloc_large(order), PAGE_SIZE << order)
            }
        };
        let (object, targets) = (start..start.plus(bytes), self.targets.borrow());
        let overlaps = |it: &Range<Address>| it.start < object.end && object.start < it.end;
        assert!(!targets.iter().any(overlaps), "{LOST}, and is");
        self.coverage.borrow_mut().reuses +=
            usize::from(self.forgotten.borrow_mut().remove(&start));
        object
    }

    fn add_holder(&self) {
        let (owner, bytes) = if self.below(3) == 0 {
            let order = self.below(3) as u8;
            let start = self.system.pages(order, PageKind::Kernel);
            (
                Owner::Pages(start, order),
                start..start.plus(PAGE_SIZE << order),
            )
        } else {
            let object = self.alloc();
            (
                Owner::Heap(object.start),
                object.start.plus(USER_DATA)..object.end,
            )
        };
        let address = bytes
            .start
            .plus(16 * self.below(bytes.end.offset_from(bytes.start) / 16));
        self.empty.borrow_mut().push(Holder { address, owner })
    }

    /// Says whether it could.
    fn remove(&self, holder: Holder) -> bool {
        match holder.owner {
            Owner::Heap(object) => self.system.free(object),
            Owner::Pages(start, order) => self.system.free_pages(start, order),
            Owner::Lasting => return false,
        }
        true
    }

    fn replace_holder(&self) {
        match self.pick(&self.empty) {
            Some(holder) if self.remove(holder) => self.add_holder(),
            lasting => self.empty.borrow_mut().extend(lasting),
        }
    }

    /// Takes a pointer or puts one down, by any of the addresses of its place.
    fn move_pointer(&self, cpu: usize) {
        let (from, to) = match pointer_of(cpu) {
            Some(_) => (&self.empty, &self.full),
            None => (&self.full, &self.empty),
        };
        let Some(holder) = self.pick(from) else {
            return;
        };
        match self.below(6) {
            0 => mmu::exchange(cpu, mmu::direct_alias(holder.address)),
            1 => {
                let mapping = self.system.vmap(holder.address);
                self.rest(8);
                mmu::exchange(cpu, mapping);
                self.rest(8);
                self.system.vunmap(mapping)
            }
            _ => mmu::exchange(cpu, holder.address),
        }
        self.coverage.borrow_mut().moves += 1;
        to.borrow_mut().push(holder)
    }

    /// Frees an object and keeps a pointer into it, or else drops the pointer that `cpu` has.
    fn make_or_drop_pointer(&self, cpu: usize) {
        if let Some(pointer) = pointer_of(cpu) {
            let mut targets = self.targets.borrow_mut();
            let index = targets.iter().position(|it| it.contains(&pointer)).unwrap();
            (self.forgotten.borrow_mut()).insert(targets.swap_remove(index).start);
            set_pointer(cpu, Address(0));
        } else if self.targets.borrow().len() < MOST_POINTERS {
            let object = self.alloc();
            set_pointer(
                cpu,
                object
                    .start
                    .plus(self.below(object.end.offset_from(object.start))),
            );
            self.targets.borrow_mut().push(object.clone());
            self.system.free(object.start);
        }
    }

    /// Reads or writes beside a place, or has the CPU forget the way there.
    fn touch(&self, cpu: usize) {
        let Some(holder) = self.pick(&self.empty) else {
            return;
        };
        match self.below(3) {
            0 => assert_eq!(mmu::read(cpu, holder.address), 0),
            1 => mmu::write(cpu, holder.address, 0),
            _ => mmu::with(|mmu| mmu.cpus[cpu].evict(holder.address, 1 + self.below(3) as u32)),
        }
        self.empty.borrow_mut().push(holder)
    }

    /// Tries each dangling pointer, which also has the CPU cache what it can.
    fn follow_pointers(&self, cpu: usize) {
        let targets = self.targets.borrow().clone();
        for address in targets.iter().map(|it| it.start) {
            let reach = || mmu::with(|mmu| mmu.translate(cpu, address, false)).ok();
            let Some(place) = reach() else {
                continue;
            };
            let direct = mmu::DIRECT_MAP.plus(place);
            let is_free =
                memory::with(|it| it.kind(self.system.frame_of(direct))) == PageKind::Free;
            let is_another = (self.system.heap.own_address(direct)).is_some_and(|it| it != address);
            // Much can have happened during that call.
            let is_current = self.targets.borrow().iter().any(|it| it.start == address);
            let is_harmed = (is_free || is_another) && is_current && reach() == Some(place);
            assert!(!is_harmed, "a dangling pointer reaches a released frame");
        }
    }

    fn step(&self, cpu: usize) {
        match self.below(32) {
            0..=15 => self.move_pointer(cpu),
            16..=21 => self.touch(cpu),
            22..=26 => self.replace_holder(),
            27..=29 => self.follow_pointers(cpu),
            30 => self.make_or_drop_pointer(cpu),
            _ => self.system.help(1),
        }
        self.rest(10)
    }

    fn scan(&self) {
        self.system
            .scan([Pages::Keep, Pages::Release][self.below(2)]);
        let targets = self.targets.borrow().clone();
        for target in targets {
            // Once is not enough for an alias that is being closed.
            let is_usable = (0..2).all(|_| self.system.alias(target.start) == Alias::Clean)
                || self.system.state(target.start) == Some(SlotState::Free);
            assert!(
                !is_usable || !self.targets.borrow().contains(&target),
                "{LOST}"
            );
        }
    }

    /// Without pointers and objects, nothing may be left.
    fn finish(&self, cpus: usize) {
        for holder in self.full.take().into_iter().chain(self.empty.take()) {
            mmu::write(0, holder.address, 0);
            self.remove(holder);
        }
        (0..cpus).for_each(|cpu| set_pointer(cpu, Address(0)));
        self.system.scan(Pages::Release);
        use Statistic::{BlockedPages, DeadBytes, HistoryBytes, QuarantineBytes};
        // The last rotation closes the slabs that the sweep has emptied.
        self.system.scan(Pages::Release);
        for statistic in [DeadBytes, BlockedPages, QuarantineBytes, HistoryBytes] {
            assert_eq!(self.system.statistic(statistic), 0, "{statistic:?}");
        }
    }
}

/// The `seed` also decides how often tasks are held up.
pub fn run(config: Config, seed: u64, scans: usize) -> Coverage {
    let (system, mut random) = (System::boot(config), Rng::with_seed(seed));
    let cache = |size| {
        let user_data = if size == SIZES[2] { USER_DATA } else { 0 };
        system.special_cache("tested", size, user_data, Policy::default())
    };
    let stacks = (0..config.cpus).map(|cpu| system.stack(cpu));
    let lasting = stacks.chain([system.extra_range()]).map(|address| Holder {
        address,
        owner: Owner::Lasting,
    });
    let workload = Workload {
        random: RefCell::new(random.fork()),
        caches: Vec::from(SIZES.map(cache)),
        empty: RefCell::new(Vec::from_iter(lasting)),
        full: RefCell::default(),
        targets: RefCell::default(),
        forgotten: RefCell::default(),
        coverage: RefCell::default(),
        system,
    };
    (0..HOLDERS).for_each(|_| workload.add_holder());

    let rarity = 32 << random.u32(..5);
    tasks::observe(move |_| match random.u32(..rarity) {
        0 if random.u32(..200) == 0 => 1000 * MICROSECOND,
        0 => 50 << random.u32(..9),
        _ => 0,
    });
    let is_over = Cell::new(false);
    let task = |number| {
        while !is_over.get() {
            if number < config.cpus {
                workload.step(number);
            } else {
                workload
                    .system
                    .rotate([Pages::Keep, Pages::Release][workload.below(2)]);
                workload.rest(15);
            }
        }
    };
    tasks::beside((0..config.cpus).chain([1]), &task, || {
        for _ in 0..scans {
            workload.rest(15);
            workload.scan();
        }
        is_over.set(true)
    });
    tasks::stop_observing();

    let (pauses, help) = workload.system.kernel(|it| (it.pauses, it.help_work));
    workload.finish(config.cpus);
    let coverage = *workload.coverage.borrow();
    Coverage {
        failed_pauses: pauses.saturating_sub(scans),
        help,
        ..coverage
    }
}
