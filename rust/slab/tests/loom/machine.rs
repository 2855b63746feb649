// SPDX-License-Identifier: GPL-2.0

//! A machine with two CPUs, each a thread of loom's.
//!
//! loom runs its threads one at a time on one real thread, so what is in a `std` thread-local is
//! shared by both CPUs and hidden from loom. The page source lives there: it orders nothing, and so
//! cannot hide a missing barrier.

use ironheap_base::{
    Address, Block, Cpus, Effort, Frame, Name, Node, PageSource, Placement, PlainStore, Purpose,
    RawLock, Store, Word, PAGE_SIZE,
};
use ironheap_slab::{Freed, Heap, HeapSpec, Pages, Platform};
use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicUsize, Ordering};
use loom::sync::{Mutex, MutexGuard};
use std::alloc::{alloc, dealloc, Layout};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::rc::Rc;

pub const CPUS: usize = 2;
const FRAMES: usize = 64;

/// From one address of a frame to the next.
const ALIAS_DISTANCE: usize = FRAMES * PAGE_SIZE;

pub struct Host;

struct Machine {
    heap: Cell<Option<NonNull<Heap<Host>>>>,
    nodes: usize,
    /// Frames are not used twice unless a test asks, so a stale address stays invalid.
    next_frame: Cell<usize>,
    slabs: Cell<usize>,
    dead_bytes: Cell<usize>,
    quarantined_bytes: Cell<usize>,
    metadata: RefCell<Vec<(*mut u8, Layout)>>,
    /// Whether each object that has been filled, by its first address, still is. loom fails if two
    /// accesses to one are not ordered.
    contents: RefCell<BTreeMap<usize, Rc<UnsafeCell<bool>>>>,
    in_grace_period: Cell<bool>,
    /// Held by each CPU's outermost pin.
    pins: [Lock; CPUS],
    depths: [Cell<usize>; CPUS],
    rendezvous: AtomicUsize,
}

impl Drop for Machine {
    fn drop(&mut self) {
        for (block, layout) in self.metadata.take() {
            // SAFETY: It came from `alloc`, and the heap has gone.
            unsafe { dealloc(block, layout) }
        }
    }
}

thread_local! {
    static MACHINE: RefCell<Option<Rc<Machine>>> = const { RefCell::new(None) };
}

loom::thread_local! {
    static CPU: Cell<usize> = Cell::new(0);
}

fn machine() -> Rc<Machine> {
    MACHINE.with_borrow(|machine| machine.clone().unwrap())
}

/// Runs `test` on CPU 0 of a new machine, for each interleaving with up to three preemptions.
/// CPU `n` is on node `n % nodes`.
pub fn explore(nodes: usize, test: fn(&Heap<Host>)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.max_branches = 20_000;
    builder.check(move || {
        MACHINE.set(Some(Rc::new(Machine {
            heap: Cell::new(None),
            nodes,
            next_frame: Cell::new(1),
            slabs: Cell::new(0),
            dead_bytes: Cell::new(0),
            quarantined_bytes: Cell::new(0),
            metadata: RefCell::default(),
            contents: RefCell::default(),
            in_grace_period: Cell::new(false),
            pins: Default::default(),
            depths: Default::default(),
            rendezvous: AtomicUsize::new(0),
        })));
        let spec = HeapSpec {
            frames: FRAMES,
            alias_pages: 0,
            max_slab_order: 0,
            large_name: Name::new(b"large"),
            scan_large: false,
            large_canaries: false,
        };
        // SAFETY: It is the only heap.
        let heap = unsafe { Heap::new(spec, ()) }.unwrap();
        machine().heap.set(Some(NonNull::from(&heap)));
        test(&heap);
        MACHINE.set(None);
    });
}

/// Runs `first` on CPU 0 and `second` on CPU 1, at once.
pub fn race<A, B>(first: impl FnOnce() -> A, second: impl FnOnce() -> B) -> (A, B) {
    let mut from_second = None;
    let work: Box<dyn FnOnce() + '_> = Box::new(|| {
        CPU.with(|cpu| cpu.set(1));
        from_second = Some(second());
    });
    // SAFETY: loom has no scoped threads. This one is joined below, or never resumed after a panic.
    let work: Box<dyn FnOnce()> = unsafe { std::mem::transmute(work) };
    let thread = loom::thread::spawn(work);
    let from_first = first();
    thread.join().unwrap();
    (from_first, from_second.unwrap())
}

/// Has the next slab get the frame of the last one, which has been released.
pub fn reuse_last_frame() {
    let next = &machine().next_frame;
    next.set(next.get() - 1);
}

/// Ends grace periods until none is under way.
pub fn end_all_grace_periods() {
    while machine().in_grace_period.get() {
        Host::wait_for_grace_period();
    }
}

/// How many slabs have their pages.
pub fn slabs_held() -> usize {
    machine().slabs.get()
}

/// The bytes in dead slots, and those in the quarantine, as the heap has counted them.
pub fn dead_and_quarantined() -> (usize, usize) {
    let machine = machine();
    (machine.dead_bytes.get(), machine.quarantined_bytes.get())
}

/// Writes to all of a guarded cache's new object, which must hold only zeros.
pub fn fill(object: Address) {
    let machine = machine();
    let mut contents = machine.contents.borrow_mut();
    let cell = contents.entry(object.0 % ALIAS_DISTANCE).or_default();
    // SAFETY: loom checks that nothing else has the cell.
    let was_filled = cell.with_mut(|it| unsafe { it.replace(true) });
    assert!(!was_filled, "old bytes");
}

/// The cells of the objects that start in those bytes.
fn contents_of(start: Address, bytes: usize) -> Vec<Rc<UnsafeCell<bool>>> {
    let (machine, start) = (machine(), start.0 % ALIAS_DISTANCE);
    let contents = machine.contents.borrow();
    Vec::from_iter(contents.range(start..start + bytes).map(|it| it.1.clone()))
}

/// Releases the quarantines after a grace period, and says how many slabs they had.
pub fn rotate(heap: &Heap<Host>) -> usize {
    rotate_with(heap, Pages::Release)
}

/// The same, but does with the slabs as `pages` says.
pub fn rotate_with(heap: &Heap<Host>, pages: Pages) -> usize {
    let busy = Vec::from_iter((0..CPUS).filter(|&cpu| heap.seal_quarantine(cpu)));
    wait_for_pins();
    for &cpu in &busy {
        // SAFETY: It is the only rotation, and every pin from before the seal has been dropped.
        unsafe { heap.close_sealed(cpu, |_| ()) };
    }
    wait_for_pins();
    // SAFETY: Every pin from before has been dropped, and a slab's address leads nowhere.
    let finish = |&cpu| unsafe { heap.finish_closing(cpu, pages, |_| (), || ()) };
    let bytes: usize = busy.iter().map(finish).sum();
    let counted = &machine().quarantined_bytes;
    counted.set(counted.get() - bytes);
    bytes / PAGE_SIZE
}

/// Marks the candidates in all frames, and says how many there are.
pub fn mark(heap: &Heap<Host>) -> usize {
    let mut count = 0;
    heap.mark_candidates(Frame(0)..Frame(FRAMES), || (), |_| count += 1);
    count
}

/// Frees them, and returns their size.
pub fn sweep(heap: &Heap<Host>) -> usize {
    heap.free_candidates(Frame(0)..Frame(FRAMES), || ())
}

/// A grace period.
pub fn wait_for_pins() {
    for pin in &machine().pins {
        pin.lock();
        // SAFETY: Just locked.
        unsafe { pin.unlock(()) };
    }
}

/// Has loom try both orders of this and any compare-and-swap, without ordering memory.
///
/// loom knows a cell by its identity, not its address. It sees no conflict between a late write to
/// a freed descriptor and the new one that has taken its place.
pub fn rendezvous() {
    machine().rendezvous.fetch_add(1, Ordering::Relaxed);
}

pub struct LoomStore;

// SAFETY: It leaves each write to `PlainStore`.
unsafe impl Store for LoomStore {
    unsafe fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
        // SAFETY: All memory is in `PlainStore`.
        unsafe { PlainStore::store(cell, value, order) }
    }

    unsafe fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        rendezvous();
        // SAFETY: All memory is in `PlainStore`.
        unsafe { PlainStore::compare_and_swap(std::hint::black_box(cell), old, new) }
    }

    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        // SAFETY: `place` is unused and fits a `T`, and all memory is in `PlainStore`.
        unsafe { PlainStore::initialize(place, value) }
    }
}

/// A mutex, since loom would explore each iteration of a spinning lock.
#[derive(Default)]
pub struct Lock {
    guard: Cell<Option<MutexGuard<'static, ()>>>,
    mutex: Mutex<()>,
}

// SAFETY: Only the holder of `mutex` touches `guard`.
unsafe impl Sync for Lock {}

// SAFETY: `mutex` is held from `lock` to `unlock`.
unsafe impl RawLock for Lock {
    type Saved = ();

    unsafe fn for_store() -> Self {
        Self::default()
    }

    fn lock(&self) {
        // SAFETY: A lock is neither moved nor freed while it is held.
        let mutex: &'static Mutex<()> = unsafe { &*std::ptr::from_ref(&self.mutex) };
        self.guard.set(Some(mutex.lock().unwrap()));
    }

    unsafe fn unlock(&self, (): ()) {
        self.guard.set(None);
    }
}

pub struct Pin(Rc<Machine>, usize);

impl Drop for Pin {
    fn drop(&mut self) {
        let Self(machine, cpu) = self;
        if machine.depths[*cpu].replace(machine.depths[*cpu].get() - 1) == 1 {
            // SAFETY: This is the outermost pin, which took the lock.
            unsafe { machine.pins[*cpu].unlock(()) }
        }
    }
}

// SAFETY: Each CPU has one thread, and a grace period takes each CPU's pin lock once.
unsafe impl Cpus for Host {
    type Pin = Pin;

    fn pin() -> Pin {
        let (machine, cpu) = (machine(), CPU.with(Cell::get));
        if machine.depths[cpu].replace(machine.depths[cpu].get() + 1) == 0 {
            machine.pins[cpu].lock();
        }
        Pin(machine, cpu)
    }

    fn current(pin: &Pin) -> usize {
        pin.1
    }

    fn possible() -> usize {
        CPUS
    }

    fn local_node() -> Node {
        Node((CPU.with(Cell::get) % Self::nodes()) as u16)
    }
}

// SAFETY: Metadata is new memory. A slab is a frame that is not in use, at an address that the
// allocator does not touch.
unsafe impl PageSource for Host {
    type Request = ();
    type Owner = ();

    fn nodes() -> usize {
        machine().nodes
    }

    fn frame_of(address: Address) -> Frame {
        Frame(address.0 % ALIAS_DISTANCE / PAGE_SIZE)
    }

    fn alloc(
        purpose: Purpose<()>,
        order: u8,
        placement: Placement,
        _: Effort,
        (): (),
    ) -> Option<Block> {
        let machine = machine();
        let base = Address(if matches!(purpose, Purpose::Metadata) {
            let layout = Layout::from_size_align(PAGE_SIZE << order, PAGE_SIZE << order).unwrap();
            // SAFETY: The layout is not empty.
            let block = NonNull::new(unsafe { alloc(layout) })?.as_ptr();
            machine.metadata.borrow_mut().push((block, layout));
            block as usize
        } else {
            assert_eq!(order, 0);
            machine.slabs.set(machine.slabs.get() + 1);
            machine.next_frame.replace(machine.next_frame.get() + 1) * PAGE_SIZE
        });
        let node = match placement {
            Placement::Anywhere => Self::local_node(),
            Placement::Prefer(node) | Placement::Only(node) => node,
        };
        Some(Block {
            base,
            frame: Self::frame_of(base),
            order,
            node,
            from_reserves: false,
        })
    }

    unsafe fn release(purpose: Purpose<()>, _: Block) {
        if !matches!(purpose, Purpose::Metadata) {
            machine().slabs.set(slabs_held() - 1);
        }
    }

    fn may_use_reserves((): ()) -> bool {
        false
    }

    fn policy_node() -> Node {
        Self::local_node()
    }

    fn may_fall_back_to(_: Node, (): ()) -> bool {
        true
    }

    unsafe fn start_grace_period() {
        assert!(!machine().in_grace_period.replace(true), "two at once");
    }

    fn wait_for_grace_period() {
        let machine = machine();
        assert!(machine.in_grace_period.get(), "no grace period to wait for");
        wait_for_pins();
        machine.in_grace_period.set(false);
        // SAFETY: The heap outlives the test, and every pin from before has been dropped.
        unsafe { machine.heap.get().unwrap().as_ref().grace_period_ended() }
    }
}

// SAFETY: Blocks and extensions are the default ones. No cache is debugged, and all that is
// checked is found to be zero, so nothing asks for the bytes of an object.
unsafe impl Platform for Host {
    type Store = LoomStore;
    type Lock = Lock;

    const SCANS: bool = true;
    const FEW_CPUS: usize = 0;

    fn shuffle_seed() -> Option<u64> {
        None
    }

    fn count_dead(_: &Self::Owner, bytes: usize) {
        let counted = &machine().dead_bytes;
        counted.set(counted.get().wrapping_add(bytes));
    }

    fn count_quarantined(bytes: usize) -> bool {
        let counted = &machine().quarantined_bytes;
        counted.set(counted.get() + bytes);
        true
    }

    unsafe fn realias(block: &Block, _: Effort, (): ()) -> Option<Address> {
        Some(block.base.plus(ALIAS_DISTANCE))
    }

    unsafe fn wipe(start: Address, bytes: usize) {
        for cell in contents_of(start, bytes) {
            // SAFETY: loom checks that nothing else has the cell.
            cell.with_mut(|it| unsafe { it.write(false) })
        }
    }

    unsafe fn is_zero(start: Address, bytes: usize) -> bool {
        for cell in contents_of(start, bytes) {
            // SAFETY: loom checks that nothing writes the cell.
            assert!(!cell.with(|it| unsafe { it.read() }), "a false report");
        }
        true
    }

    unsafe fn is_zero_word(word: Address) -> bool {
        // SAFETY: The conditions are the same.
        unsafe { Self::is_zero(word, 8) }
    }

    unsafe fn construct((): &(), _: Address) {}

    unsafe fn freed(_: Freed<'_, Self>) {}
}
