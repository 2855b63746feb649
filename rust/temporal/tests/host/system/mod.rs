// SPDX-License-Identifier: GPL-2.0

//! A real heap and the real driver, on the simulated machine.
//!
//! Its RAM is real memory. An address in a window leads there through the simulated page tables, so
//! a scan that reads a closed alias fails the test.

mod platform;
mod ram;

pub use ram::{read, write};

use crate::machine::{self, Host, Others};
use ironheap_base::{Address, Frame, Name, PAGE_SIZE};
use ironheap_slab::{CacheSpec, Heap, HeapSpec, OwnedCache, Platform, Policy};
use ironheap_temporal::{
    Collector, Driver, Exemptions, Layout, Method, Pacer, PageKind, Roots, Statistic, Ticket,
    Windows, Worker,
};
use ram::{Memory, FRAMES};
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::{Rc, Weak};

pub const RAM: usize = FRAMES * PAGE_SIZE;
pub const LAYOUT: Layout = Layout {
    start: Address(0xffff_a000_0000_0000),
    shift: 30,
    count: 32,
};

thread_local! {
    static SYSTEM: RefCell<Weak<System>> = const { RefCell::new(Weak::new()) };
}

fn system() -> Rc<System> {
    SYSTEM.with_borrow(Weak::upgrade).expect("no system")
}

/// A way to break the scan, which the tests must notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    SkipsKernelPages,
    SkipsSlabs,
    SkipsExtraRanges,
    CannotStop,
}

pub struct System {
    pub pacer: Pacer<Thread>,
    pub windows: &'static Windows<Host>,
    pub fault: Cell<Option<Fault>>,
    /// Whether the collector's thread gets to run while a task waits for it.
    pub is_thread_running: Cell<bool>,
    pub wakes: Cell<usize>,
    /// How long each task was prepared to wait, in milliseconds.
    pub waits: RefCell<Vec<u32>>,
    collector: RefCell<Collector<Host>>,
    heap: Heap<Host>,
    memory: RefCell<Memory>,
    extra_ranges: RefCell<Vec<Range<Address>>>,
    dead_bytes: Cell<usize>,
}

impl System {
    /// Replaces this thread's system.
    pub fn boot(method: Method) -> Rc<Self> {
        let spec = HeapSpec {
            frames: FRAMES,
            max_slab_order: 0,
            large_name: Name::new(b"large"),
            scan_large: true,
        };
        let system = Rc::new_cyclic(|system: &Weak<Self>| {
            SYSTEM.set(system.clone());
            let collector = machine::boot(LAYOUT, method, None, system.clone());
            Self {
                pacer: Pacer::new(Thread),
                windows: collector.windows(),
                fault: Cell::new(None),
                is_thread_running: Cell::new(true),
                wakes: Cell::new(0),
                waits: RefCell::default(),
                collector: RefCell::new(collector),
                // SAFETY: It is the system's only heap.
                heap: unsafe { Heap::new(spec, ()) }.unwrap(),
                memory: RefCell::new(Memory::new()),
                extra_ranges: RefCell::default(),
                dead_bytes: Cell::new(0),
            }
        });
        system.pacer.budget().scale(RAM, None);
        system
    }

    /// A cache whose objects have this much `user_data` at their start.
    pub fn cache(&self, size: usize, user_data: usize) -> OwnedCache<Host> {
        let spec = CacheSpec {
            name: Name::new(b"tested"),
            size,
            align: 8,
            usercopy_region: 0..user_data,
            policy: Exemptions(b"").adjust(Policy::default(), b"tested", user_data != 0),
            owner: (),
        };
        self.heap.create_cache(spec, ()).unwrap()
    }

    /// A zeroed object.
    pub fn alloc(&self, cache: &OwnedCache<Host>) -> Address {
        let object = self.heap.alloc(cache, None, ()).expect("out of memory");
        let words = (0..cache.usable_size()).step_by(8);
        words.for_each(|offset| write(object.plus(offset), Address(0)));
        object
    }

    pub fn free(&self, object: Address) {
        self.heap.free(object, None).unwrap();
    }

    /// A zeroed page of that kind.
    pub fn page(&self, kind: PageKind) -> Address {
        self.memory.borrow_mut().take(kind).unwrap()
    }

    /// A page of metadata that the scan is to read.
    pub fn extra_range(&self) -> Address {
        let page = self.page(PageKind::Metadata);
        (self.extra_ranges.borrow_mut()).push(page..page.plus(PAGE_SIZE));
        page
    }

    pub fn poison(&self, address: Address) {
        let Frame(frame) = ram::frame_of(address);
        self.memory.borrow_mut().pages[frame].is_poisoned = true;
    }

    /// Takes a page out of the direct map.
    pub fn unmap(&self, address: Address) {
        let Frame(frame) = ram::frame_of(address);
        self.memory.borrow_mut().pages[frame].is_mapped = false;
    }

    pub fn statistic(&self, statistic: Statistic) -> usize {
        self.pacer.statistic(statistic, Some(self.windows))
    }

    pub fn rotate(&self) {
        self.drive(|driver| driver.rotate())
    }

    pub fn scan(&self) {
        self.drive(|driver| driver.scan())
    }

    /// One run of the collector's thread.
    pub fn serve_queue(&self) {
        self.drive(|driver| driver.serve_queue())
    }

    fn drive(&self, work: impl FnOnce(&mut Driver<'_, Host, Thread, SystemRoots>)) {
        work(&mut Driver {
            collector: &mut self.collector.borrow_mut(),
            pacer: &self.pacer,
            roots: &SystemRoots(&self.heap),
            request: (),
        })
    }

    fn has(&self, fault: Fault) -> bool {
        self.fault.get() == Some(fault)
    }
}

/// It has one task.
impl Others for System {
    fn run_beside_collector(&self) {}

    fn run_beside_mapper(&self) {}

    fn run_through_grace_period(&self) {}
}

pub struct Thread;

impl Worker for Thread {
    fn wake(&self) {
        let system = system();
        system.wakes.set(system.wakes.get() + 1);
    }

    fn can_be_awaited(&self) -> bool {
        system().collector.try_borrow().is_ok()
    }

    fn wait_for(&self, run: Ticket, milliseconds: u32) {
        let system = system();
        system.waits.borrow_mut().push(milliseconds);
        assert!(!system.pacer.queue().has_ended(run));
        if system.is_thread_running.get() {
            system.serve_queue();
            assert!(system.pacer.queue().has_ended(run));
        }
    }

    fn cond_resched(&self) {}

    fn dead_bytes(&self) -> usize {
        system().dead_bytes.get()
    }
}

struct SystemRoots<'a>(&'a Heap<Host>);

// SAFETY: The heap's `alloc_aliased` uses the system's windows, and `read` follows those.
unsafe impl Roots for SystemRoots<'_> {
    type Platform = Host;

    fn heap(&self) -> &Heap<Host> {
        self.0
    }

    fn unaliased_heap(&self) -> Option<&Heap<impl Platform>> {
        None::<&Heap<Host>>
    }

    fn is_in_unaliased_heap(&self, _: Address) -> bool {
        false
    }

    fn for_each_extra_range(&self, visit: impl FnMut(Range<Address>)) {
        let system = system();
        if !system.has(Fault::SkipsExtraRanges) {
            system.extra_ranges.borrow().iter().cloned().for_each(visit);
        }
    }
}
