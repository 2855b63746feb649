// SPDX-License-Identifier: GPL-2.0

//! What Linux does around the heap and the layer.

use super::ram::Request;
use super::tasks::{self, MILLISECOND};
use super::{config, has_flaw, memory, metadata, mmu, Config, Flaw, Host, CONFIG, SMALL};
use ironheap_base::{Address, Block, Cpus, Frame, Name, Node, PAGE_SIZE};
use ironheap_slab::{CacheSpec, Heap, HeapSpec, OwnedCache, Pages, Platform, Policy, SlotState};
use ironheap_temporal::{
    Alias, Exemptions, Layout, Machine, Memory, Pacer, PageKind, RamFrames, Reservation, Roots,
    Rotating, Scanning, Statistic, Temporal, Threads, Tracking,
};
use std::cell::{Cell, RefCell};
use std::mem::{size_of, take};
use std::ops::Range;

/// A page for each CPU.
pub(super) const STACKS: Address = Address(0xffff_c900_0000_0000);
const FURTHER_MAPPINGS: Address = Address(0xffff_c980_0000_0000);
const MODULES: Address = Address(0xffff_ffff_c000_0000);
pub(super) const UNTRACKED: Address = Address(0xffff_fe00_0000_0000);

/// Under five levels, the largest windows lie in two entries of the top table.
const WINDOWS: [Address; 2] = [
    Address(0xffff_d000_0000_0000),
    Address(0xff7f_8000_0000_0000),
];

/// For how many milliseconds an allocation waits for threads that it has outrun.
const MOST_NAPS: usize = 16;

pub type Cache = OwnedCache<Host>;
type Layer = Temporal<Host, KernelThreads>;

struct Outsider {
    addresses: Range<Address>,
    is_candidate: bool,
}

#[derive(Default)]
pub struct Kernel {
    /// What [`Threads::memory`] says, if not the truth.
    pub memory: Option<Memory>,
    /// Whether [`Request::IfPlentiful`] fails.
    pub is_memory_short: bool,
    /// The number of the caller's backtrace.
    pub stack: u32,
    pub is_rotator_woken: bool,
    pub is_scanner_woken: bool,
    pub slab_bytes: usize,
    pub pauses: usize,
    /// The most that a CPU has done in one.
    pub longest_stop: u64,
    /// The time that scans have taken, in their thread and in allocations.
    pub scan_work: u64,
    pub help_work: u64,
    pub(super) dead_bytes: usize,
    /// The task that has turned tracking on.
    pub(super) tracker: Option<usize>,
    pub(super) are_tables_locked: bool,
    has_threads: bool,
    is_rotating: bool,
    is_scanning: bool,
    /// What each CPU may allocate before it polls.
    credits: Vec<usize>,
    mappings: usize,
    extra_ranges: Vec<Frame>,
    outsiders: Vec<Outsider>,
}

/// The way to the machine of this thread, which lasts until it is dropped. Nothing that it gives may
/// be used after that.
pub struct System {
    pub heap: &'static Heap<Host>,
    pub layer: &'static Layer,
    pub pacer: &'static Pacer<KernelThreads>,
}

thread_local! {
    static KERNEL: RefCell<Kernel> = RefCell::default();
    static SYSTEM: Cell<Option<&'static System>> = const { Cell::new(None) };
}

#[inline]
pub(super) fn with<R>(work: impl FnOnce(&mut Kernel) -> R) -> R {
    KERNEL.with_borrow_mut(work)
}

#[inline]
fn system() -> &'static System {
    SYSTEM.get().expect("no system")
}

#[inline]
pub(super) fn layer() -> &'static Layer {
    system().layer
}

pub(super) fn pacer() -> &'static Pacer<KernelThreads> {
    system().pacer
}

/// Whether this task is looking for pointers.
pub(super) fn is_scanner() -> bool {
    with(|kernel| kernel.tracker == Some(tasks::current()))
}

fn note_written(first: Frame, pages: usize, unless: Flaw) {
    if with(|kernel| kernel.tracker.is_some()) && !has_flaw(unless) {
        layer().note_written(first, pages)
    }
}

pub(super) fn take_pages(node: Node, order: u8, kind: PageKind) -> Frame {
    let first = memory::with(|memory| memory.take(node.0.into(), order, kind));
    note_written(first, 1 << order, Flaw::NewPagesNotNoted);
    first
}

pub(super) fn pace(bytes: usize) {
    let cpu = tasks::current_cpu();
    let left = with(|kernel| kernel.credits[cpu].checked_sub(bytes));
    let credit = left.unwrap_or_else(|| layer().poll());
    with(|kernel| kernel.credits[cpu] = credit);
    system().help(layer().help_due(bytes));
    for _ in (0..MOST_NAPS).take_while(|_| layer().is_overrun() && with(|it| it.has_threads)) {
        tasks::sleep(MILLISECOND);
        layer().poll();
    }
}

/// Moves `value` into metadata, where it stays until the next boot.
fn place<T>(value: T) -> &'static T {
    let pages = metadata::take(Block::order_for(size_of::<T>()).unwrap()).unwrap();
    let place = metadata::address_of(pages).0 as *mut T;
    // SAFETY: The pages are large enough, aligned, and nobody else's.
    unsafe {
        place.write(value);
        &*place
    }
}

/// Runs `work` under a mutex.
fn alone<R>(is_held: fn(&mut Kernel) -> &mut bool, work: impl FnOnce() -> R) -> R {
    tasks::wait_until(|| !with(|kernel| *is_held(kernel)));
    with(|kernel| *is_held(kernel) = true);
    let result = work();
    with(|kernel| *is_held(kernel) = false);
    result
}

fn rotating(work: impl FnOnce(&mut Rotating)) {
    // SAFETY: The mutex keeps out all others.
    alone(
        |it| &mut it.is_rotating,
        || work(&mut unsafe { Rotating::assume() }),
    )
}

fn scanning<R>(work: impl FnOnce(&mut Scanning) -> R) -> R {
    let before = tasks::worked();
    // SAFETY: The mutex keeps out all others.
    let result = alone(
        |it| &mut it.is_scanning,
        || work(&mut unsafe { Scanning::assume() }),
    );
    with(|kernel| kernel.scan_work += tasks::worked() - before);
    result
}

impl System {
    pub fn small() -> Self {
        Self::boot(SMALL)
    }

    pub fn boot(config: Config) -> Self {
        assert!(SYSTEM.get().is_none(), "a thread has one system at a time");
        CONFIG.set(config);
        KERNEL.set(Kernel {
            credits: vec![0; config.cpus],
            ..Kernel::default()
        });
        tasks::reset(config.cpus);
        metadata::reset();
        memory::reset(&config);
        mmu::reset(&config);

        let has_five_levels = config.levels == 5;
        let layout = Layout {
            start: WINDOWS[usize::from(has_five_levels)],
            bytes: (config.windows).unwrap_or(Layout::bytes_for(config.ram, has_five_levels)),
        };
        for offset in (0..layout.bytes).step_by(1 << 39) {
            mmu::with(|mmu| mmu.make_table(layout.start.plus(offset), 2));
        }
        let (bits, request) = (mmu::entry_bits(config.method), Request::Ordinary);
        // SAFETY: The machine is new, and has the method's first rights.
        let reservation = unsafe { Reservation::new(layout, bits, config.method) };
        let pacer = place(Pacer::new(KernelThreads));
        let layer = Temporal::start(reservation, pacer, request).unwrap();
        let spec = HeapSpec {
            frames: config.ram / PAGE_SIZE,
            alias_pages: 0,
            max_slab_order: config.max_slab_order,
            large_name: Name::new(b"large"),
            scan_large: true,
            large_canaries: false,
        };
        // SAFETY: It is the system's only heap.
        let heap = place(unsafe { Heap::new(spec, request) }.unwrap());
        SYSTEM.set(Some(place(Self { heap, layer, pacer })));

        let system = Self { heap, layer, pacer };
        system.add_ram(Frame(0)..Frame(spec.frames));
        for cpu in 0..config.cpus {
            let stack = take_pages(Node(0), 0, PageKind::Kernel);
            mmu::with(|mmu| mmu.map(system.stack(cpu), Some(stack)));
        }
        layer.poll();
        system
    }

    pub fn kernel<R>(&self, work: impl FnOnce(&mut Kernel) -> R) -> R {
        with(work)
    }

    pub fn add_ram(&self, frames: Range<Frame>) {
        (self.layer.prepare_ram(frames.clone(), Request::Ordinary)).unwrap();
        // SAFETY: The memory has facts for all its frames, for good.
        self.layer.add_ram(unsafe { RamFrames::new(frames) })
    }

    pub fn layout(&self) -> Layout {
        *self.layer.windows().layout()
    }

    pub fn alias(&self, address: Address) -> Alias {
        self.layer.windows().alias(address).unwrap()
    }

    /// The state of the slot that `address` is in, if its slab is mapped there.
    pub fn state(&self, address: Address) -> Option<SlotState> {
        Some(self.heap.locate(address, &Host::pin())?.state())
    }

    pub fn statistic(&self, statistic: Statistic) -> usize {
        self.layer.statistic(statistic, &KernelRoots)
    }

    pub fn cache(&self, size: usize) -> Cache {
        self.special_cache("tested", size, 0, Policy::default())
    }

    /// A cache whose objects have so much `user_data` at their start.
    pub fn special_cache(
        &self,
        name: &str,
        size: usize,
        user_data: usize,
        policy: Policy,
    ) -> Cache {
        let spec = CacheSpec {
            name: Name::new(name.as_bytes()),
            size,
            align: 8,
            usercopy_region: 0..user_data,
            policy: Exemptions(b"").adjust(policy, name.as_bytes(), user_data != 0),
            owner: (),
        };
        self.heap.create_cache(spec, Request::Ordinary).unwrap()
    }

    pub fn alloc(&self, cache: &Cache) -> Address {
        let object = self.heap.alloc(cache, None, Request::Ordinary, Address(0));
        object.expect("out of memory")
    }

    pub fn try_alloc_large(&self, order: u8) -> Option<Address> {
        (self.heap).alloc_large(PAGE_SIZE << order, None, Request::Ordinary, Address(0))
    }

    pub fn alloc_large(&self, order: u8) -> Address {
        self.try_alloc_large(order).expect("no address")
    }

    pub fn free(&self, object: Address) {
        self.heap.free(object, None, Address(0)).unwrap()
    }

    /// Pages of that kind, in the direct map.
    pub fn pages(&self, order: u8, kind: PageKind) -> Address {
        mmu::direct_address(take_pages(Host::local_node(), order, kind))
    }

    pub fn free_pages(&self, address: Address, order: u8) {
        let first = self.frame_of(address);
        memory::with(|memory| memory.give_back(first, order))
    }

    pub fn frame_of(&self, address: Address) -> Frame {
        mmu::with(|mmu| mmu.frame_of(address)).expect("not mapped")
    }

    pub fn stack(&self, cpu: usize) -> Address {
        STACKS.plus(cpu * PAGE_SIZE)
    }

    /// A page of metadata, of which a scan is to read the first half.
    pub fn extra_range(&self) -> Address {
        let page = self.pages(0, PageKind::Metadata);
        let frame = self.frame_of(page);
        with(|kernel| kernel.extra_ranges.push(frame));
        page
    }

    /// Where [`System::vmap`] will put its next page.
    pub fn next_mapping(&self) -> Address {
        FURTHER_MAPPINGS.plus(with(|kernel| kernel.mappings) * PAGE_SIZE)
    }

    /// Another address for the byte at `address`. None is used twice.
    pub fn vmap(&self, address: Address) -> Address {
        let (mapping, frame) = (self.next_mapping(), self.frame_of(address));
        with(|kernel| kernel.mappings += 1);
        mmu::with(|mmu| mmu.map(mapping, Some(frame)));
        mapping.plus(address.0 % PAGE_SIZE)
    }

    /// As in Linux, no flush follows.
    pub fn vunmap(&self, mapping: Address) {
        note_written(self.frame_of(mapping), 1, Flaw::UnmappingNotNoted);
        mmu::with(|mmu| mmu.map(mapping, None))
    }

    /// Maps a page among the addresses whose entries a scan must leave alone.
    pub fn untracked_page(&self) -> Address {
        let frame = take_pages(Node(0), 0, PageKind::Kernel);
        mmu::with(|mmu| mmu.map(UNTRACKED, Some(frame)));
        UNTRACKED
    }

    /// A page among the modules, whose upper links say that nobody has come by.
    pub fn page_behind_copied_links(&self) -> Address {
        let frame = take_pages(Node(0), 0, PageKind::Kernel);
        mmu::with(|mmu| {
            mmu.map(MODULES, Some(frame));
            mmu.unmark_upper_links(MODULES)
        });
        MODULES
    }

    /// Has a freed area that is in no heap wait for a scan.
    pub fn free_outsider(&self, addresses: Range<Address>) {
        let outsider = Outsider {
            addresses,
            is_candidate: false,
        };
        with(|kernel| kernel.outsiders.push(outsider))
    }

    pub fn outsider_bytes(&self) -> usize {
        KernelThreads.outsider_bytes()
    }

    pub fn rotate(&self, pages: Pages) {
        rotating(|right| self.layer.rotate(&KernelRoots, right, pages))
    }

    pub fn scan(&self, pages: Pages) {
        let tracking = match has_flaw(Flaw::UntrackedScan) {
            true => Tracking::Off,
            false => Tracking::On,
        };
        scanning(|right| self.layer.scan(&KernelRoots, right, pages, tracking))
    }

    pub fn help(&self, bytes: usize) {
        let before = tasks::worked();
        self.layer.help(&KernelRoots, bytes);
        with(|kernel| kernel.help_work += tasks::worked() - before);
    }

    /// One turn of the rotator's thread, if it has been woken.
    pub fn serve_rotator(&self) {
        if with(|kernel| take(&mut kernel.is_rotator_woken)) {
            while self.pacer.is_rotation_wanted() {
                rotating(|right| self.layer.rotate_if_due(&KernelRoots, right))
            }
        }
    }

    /// Runs the scanner's thread until it would sleep, and says for how long.
    pub fn run_scanner(&self) -> Option<u64> {
        loop {
            with(|kernel| kernel.is_scanner_woken = false);
            let rest = scanning(|right| self.layer.scan_if_due(&KernelRoots, right));
            if rest != Some(0) {
                return rest;
            }
        }
    }

    /// One turn of each thread that has been woken.
    pub fn serve_threads(&self) {
        self.serve_rotator();
        if with(|kernel| kernel.is_scanner_woken) {
            self.run_scanner();
        }
    }

    /// Has both threads run beside `work`.
    pub fn with_threads<R>(&self, work: impl FnOnce() -> R) -> R {
        let is_over = Cell::new(false);
        let thread = |number| {
            while !is_over.get() {
                match number {
                    0 => self.serve_rotator(),
                    _ if with(|kernel| kernel.is_scanner_woken) => _ = self.run_scanner(),
                    _ => (),
                }
                tasks::sleep(MILLISECOND / 5);
            }
        };
        tasks::beside([config().cpus - 1, 0], &thread, || {
            with(|kernel| kernel.has_threads = true);
            let result = work();
            with(|kernel| kernel.has_threads = false);
            is_over.set(true);
            result
        })
    }
}

impl Drop for System {
    fn drop(&mut self) {
        tasks::reset(0);
        SYSTEM.set(None)
    }
}

pub struct KernelThreads;

impl Threads for KernelThreads {
    fn wake_rotator(&self) {
        with(|kernel| kernel.is_rotator_woken = true)
    }

    fn wake_scanner(&self) {
        with(|kernel| kernel.is_scanner_woken = true)
    }

    fn memory(&self) -> Memory {
        with(|kernel| {
            kernel.memory.unwrap_or(Memory {
                usable: config().ram,
                available: config().ram - memory::with(|memory| memory.used_bytes),
                slabs: kernel.slab_bytes,
            })
        })
    }

    fn dead_bytes(&self) -> usize {
        with(|kernel| kernel.dead_bytes)
    }

    fn outsider_bytes(&self) -> usize {
        let bytes = |it: &Outsider| it.addresses.end.offset_from(it.addresses.start);
        with(|kernel| kernel.outsiders.iter().map(bytes).sum())
    }

    fn drain(&self) {
        system().rotate(Pages::Release)
    }

    fn between_rotations(&self, work: &mut dyn FnMut()) {
        rotating(|_| work())
    }
}

struct KernelRoots;

// SAFETY: The heap's `alloc_aliased` uses the system's windows, and an extra range is in its frame.
unsafe impl Roots for KernelRoots {
    type Platform = Host;
    type Owner = ();

    #[inline]
    fn heap(&self) -> &Heap<Host> {
        system().heap
    }

    fn unaliased_heap(&self) -> Option<&Heap<impl Platform<Owner = impl Sync>>> {
        None::<&Heap<Host>>
    }

    fn for_each_extra_range(&self, frame: Frame, visit: &mut dyn FnMut(Range<Address>)) {
        if with(|kernel| kernel.extra_ranges.contains(&frame)) {
            let start = Host::address_of(frame);
            visit(start..start.plus(PAGE_SIZE / 2))
        }
    }

    fn mark_outsiders(&self, visit: &dyn Fn(Range<Address>)) {
        for index in 0..with(|kernel| kernel.outsiders.len()) {
            visit(with(|kernel| {
                kernel.outsiders[index].is_candidate = true;
                kernel.outsiders[index].addresses.clone()
            }))
        }
    }

    fn note_outsider(&self, address: Address, _: Frame) {
        let keep = |it: &mut Outsider| it.is_candidate &= !it.addresses.contains(&address);
        with(|kernel| kernel.outsiders.iter_mut().for_each(keep))
    }

    fn sweep_outsiders(&self) {
        with(|kernel| kernel.outsiders.retain(|it| !it.is_candidate))
    }
}
