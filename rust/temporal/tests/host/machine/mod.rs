// SPDX-License-Identifier: GPL-2.0

//! A simulated machine, with the real heap and the real layer on it. Each test's thread has its own.
//!
//! | Module | Holds |
//! |---|---|
//! | `tasks` | CPUs, their tasks and interrupts, and the clock |
//! | `memory`, `metadata` | sparse RAM, and the real memory that the crates use themselves |
//! | `mmu` | page tables, and what each CPU has cached of them |
//! | `ram`, `platform` | the traits that the layer and the heap ask for |
//! | `system` | what Linux does around them, and what a test calls |

pub mod memory;
pub mod metadata;
pub mod mmu;
mod platform;
mod ram;
mod system;
pub mod tasks;

pub use ram::Request;
pub use system::{Cache, System};

use ironheap_temporal::Method;
use std::cell::Cell;
use std::panic::{catch_unwind, UnwindSafe};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
pub const GIB: usize = 1 << 30;
pub const TIB: usize = 1 << 40;

pub const METHODS: [Method; 3] = [Method::Unmap, Method::Pku, Method::Pks];

/// The platform.
pub struct Host;

#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub cpus: usize,
    pub nodes: usize,
    pub ram: usize,
    /// Whether 1/64 of each node is kernel data from the start.
    pub has_struct_pages: bool,
    pub levels: u32,
    /// The size of the windows, if it is not to follow from the RAM.
    pub windows: Option<usize>,
    pub method: Method,
    pub max_slab_order: u8,
    pub flaw: Option<Flaw>,
}

pub const SMALL: Config = Config {
    cpus: 2,
    nodes: 1,
    ram: 128 * MIB,
    has_struct_pages: false,
    levels: 4,
    windows: None,
    method: Method::Unmap,
    max_slab_order: 0,
    flaw: None,
};

/// A way to break the design, which the tests must notice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    UntrackedScan,
    NoFlushAfterHarvest,
    /// A link does not remember that the last harvest has cleared its accessed bit.
    LinksForget,
    RegistersNotSaved,
    NewPagesNotNoted,
    UnmappingNotNoted,
    FlushSkipsACpu,
    KeysSkipACpu,
    NoGracePeriods,
}

thread_local! {
    static CONFIG: Cell<Config> = const { Cell::new(SMALL) };
}

fn config() -> Config {
    CONFIG.get()
}

fn has_flaw(flaw: Flaw) -> bool {
    config().flaw == Some(flaw)
}

/// The message that `work` panics with.
pub fn failure_of(work: impl FnOnce() + UnwindSafe) -> Option<String> {
    let panic = catch_unwind(work).err()?;
    let plain = panic.downcast_ref::<&str>().map(|&text| text.to_owned());
    plain.or_else(|| panic.downcast_ref::<String>().cloned())
}
