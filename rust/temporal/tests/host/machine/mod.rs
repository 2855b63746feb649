// SPDX-License-Identifier: GPL-2.0

//! A simulated machine, whose TLBs and key registers change only when the protocol makes them.
//!
//! Each test's thread has its own. Wherever the collector waits, the test gets to run other CPUs.

mod hardware;
mod late;

pub use hardware::{Hardware, CPUS, PRESENT};
pub use late::LateMapper;

use hardware::FRAME_MASK;
use ironheap_base::{Cpus, Frame, Node};
use ironheap_temporal::{Collector, EntryBits, Layout, Machine, Method, Reservation, Table};
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::rc::{Rc, Weak};
use std::sync::{Arc, Mutex};

pub const METHODS: [Method; 3] = [Method::Unmap, Method::Pku, Method::Pks];

/// The platform.
pub struct Host;

/// A way to break the protocol, which the model must notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    FlushSkipsACpu,
    LoadSkipsACpu,
    WaitSkipsMappers,
    ScanMissesAPointer,
    NoFlushAfterSweep,
}

/// What runs while the crate has called out to the machine.
pub trait Others {
    /// The collector is between two of its steps.
    fn run_beside_collector(&self);
    /// A mapper has dropped its pin to get a table.
    fn run_beside_mapper(&self);
    /// Runs until whoever is pinned, or is reading a dead block, has finished.
    fn run_through_grace_period(&self);
}

thread_local! {
    static HARDWARE: RefCell<Option<Arc<Mutex<Hardware>>>> = const { RefCell::new(None) };
    static OTHERS: RefCell<Option<Weak<dyn Others>>> = const { RefCell::new(None) };
    static FLAW: Cell<Option<Flaw>> = const { Cell::new(None) };
    static PINS: Cell<usize> = const { Cell::new(0) };
}

/// Replaces this thread's machine with one that has such windows.
pub fn boot(
    layout: Layout,
    method: Method,
    flaw: Option<Flaw>,
    others: Weak<dyn Others>,
) -> Collector<Host> {
    let hardware = Hardware::new(method.first_rights());
    HARDWARE.set(Some(Arc::new(Mutex::new(hardware))));
    OTHERS.set(Some(others));
    FLAW.set(flaw);
    let bits = EntryBits {
        // Writable, accessed, dirty and not executable, and either user or global.
        page: 1 << 63 | 0x62 | if method == Method::Pku { 0x4 } else { 0x100 },
        link: 0x66,
        frame_mask: FRAME_MASK,
    };
    // SAFETY: The machine is new, and has the method's first rights.
    Collector::start(unsafe { Reservation::new(layout, bits, method) }, ()).unwrap()
}

/// Gives `work` the hardware. It must not call the crate.
pub fn hardware<R>(work: impl FnOnce(&mut Hardware) -> R) -> R {
    HARDWARE.with_borrow(|shared| work(&mut shared.as_ref().expect("no machine").lock().unwrap()))
}

pub fn has_flaw(flaw: Flaw) -> bool {
    FLAW.get() == Some(flaw)
}

/// For where the caller may sleep. The thread of a [`LateMapper`] runs nobody else.
fn others() -> Option<Rc<dyn Others>> {
    assert_eq!(PINS.get(), 0, "a sleep under a pin");
    OTHERS.with_borrow(|others| others.as_ref()?.upgrade())
}

/// Has one CPU after another do `work`, while the rest go on. With `flaw`, the last never does.
fn on_each_cpu(flaw: Flaw, work: impl Fn(&mut Hardware, usize)) {
    let others = others().expect("not the collector");
    others.run_beside_collector();
    for cpu in 0..CPUS - usize::from(has_flaw(flaw)) {
        hardware(|hardware| work(hardware, cpu));
        others.run_beside_collector();
    }
}

pub struct Pin(PhantomData<*const ()>);

impl Drop for Pin {
    fn drop(&mut self) {
        PINS.set(PINS.get() - 1);
    }
}

// SAFETY: Only a `LateMapper` stops under a pin, and a grace period or a scan lets it finish first.
unsafe impl Cpus for Host {
    type Pin = Pin;

    fn pin() -> Pin {
        PINS.set(PINS.get() + 1);
        Pin(PhantomData)
    }

    fn current(_pin: &Pin) -> usize {
        0
    }

    fn possible() -> usize {
        CPUS
    }

    fn local_node() -> Node {
        Node(0)
    }
}

// SAFETY: The hardware hands out each table once, zeroed. A `Flaw` breaks the rest of the contract,
// but a table's memory is never freed and an alias is never dereferenced.
unsafe impl Machine for Host {
    type Request = ();
    type Store = ironheap_base::PlainStore;

    fn new_store(order: u8, (): ()) -> Option<ironheap_base::Address> {
        let words = vec![0u64; 512 << order].leak();
        Some(ironheap_base::Address(words.as_mut_ptr() as usize))
    }

    unsafe fn top(_address: ironheap_base::Address) -> &'static Table {
        late::stalling_point();
        hardware(|hardware| hardware.top)
    }

    fn new_table((): ()) -> Option<Frame> {
        if let Some(others) = others() {
            others.run_beside_mapper();
        }
        hardware(Hardware::new_table)
    }

    unsafe fn table_at(frame: Frame) -> &'static Table {
        late::stalling_point();
        hardware(|hardware| hardware.table_at(frame))
    }

    unsafe fn free_table(frame: Frame) {
        hardware(|hardware| hardware.free_table(frame))
    }

    fn wait_for_readers() {
        let others = others().expect("not the collector");
        others.run_through_grace_period();
    }

    fn flush_everywhere() {
        on_each_cpu(Flaw::FlushSkipsACpu, Hardware::flush);
    }

    fn load_keys_everywhere(rights: u32) {
        on_each_cpu(Flaw::LoadSkipsACpu, |hardware, cpu| {
            hardware.load_rights(cpu, rights)
        });
    }
}
