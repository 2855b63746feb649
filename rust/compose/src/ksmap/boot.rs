// SPDX-License-Identifier: GPL-2.0

//! The layer's mode, and the state that it makes at boot.

use super::domain::Pool;
use super::gate::{self, Gate};
use super::platform::{DomainLock, Guarded, Protected};
use super::tasks::Tasks;
use super::{VIEW, VIEW_PAGES};
use crate::glue::{gfp_t, ironheap_machine};
use crate::heap::{spec_for, SetAtBoot};
use crate::platform::random;
use crate::text::CText;
use core::ffi::{c_char, CStr};
use core::mem::size_of;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};
use ironheap_base::{Address, Block, Store};
use ironheap_ksmap::{Graveyard, Registry, BLOCK_BYTES, MAX_BLOCKS};
use ironheap_slab::{Heap, HeapSpec};

/// Each part of the view starts at a random block of its first half.
const PART: usize = 2 * MAX_BLOCKS * BLOCK_BYTES;
const READABLE: usize = 0;
const HIDDEN: usize = PART;
pub(super) const RECORDS: usize = 2 * PART;

const _: () = assert!(RECORDS + PART <= 1 << super::MAP_SHIFT);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Off,
    /// Credentials and other protected caches.
    Cred,
    /// The metadata of all other caches as well.
    All,
}

impl Mode {
    const NAMED: [(Self, &'static CStr); 3] = [
        (Self::Off, c"off"),
        (Self::Cred, c"cred"),
        (Self::All, c"all"),
    ];
}

/// All of the layer's state that can change. It lies in the domain.
pub(super) struct Root {
    pub(super) readable: Pool,
    pub(super) hidden: Pool,
    pub(super) tasks: Tasks,
    pub(super) dead_creds: Graveyard<Gate, DomainLock>,
}

impl Root {
    pub(super) fn pools(&self) -> impl Iterator<Item = &Pool> {
        [&self.readable, &self.hidden].into_iter()
    }
}

/// A heap, and which `struct kmem_cache` stands for each of its caches.
pub(super) struct Registered<H, const N: usize> {
    pub(super) heap: H,
    pub(super) caches: &'static Registry<Gate, N>,
}

const DEFAULT_MODE: Mode = if cfg!(CONFIG_IRONHEAP_KSMAP_DEFAULT_OFF) {
    Mode::Off
} else if cfg!(CONFIG_IRONHEAP_KSMAP_DEFAULT_ALL) {
    Mode::All
} else {
    Mode::Cred
};

#[link_section = ".data..ro_after_init"]
static MODE: AtomicU8 = AtomicU8::new(DEFAULT_MODE as u8);

#[link_section = ".data..ro_after_init"]
static ROOT: SetAtBoot<&Root> = SetAtBoot::unset();

/// Set unless the mode is `Off`.
#[link_section = ".data..ro_after_init"]
pub(super) static PROTECTED: SetAtBoot<Registered<Heap<Protected>, 512>> = SetAtBoot::unset();

/// Set if the mode is `All`.
#[link_section = ".data..ro_after_init"]
pub(super) static GUARDED: SetAtBoot<Registered<Heap<Guarded>, 4096>> = SetAtBoot::unset();

#[inline(always)]
pub(super) fn mode() -> Mode {
    match MODE.load(Relaxed) {
        mode if mode == Mode::All as u8 => Mode::All,
        mode if mode == Mode::Cred as u8 => Mode::Cred,
        _ => Mode::Off,
    }
}

/// The mode is not `Off`.
#[inline(always)]
pub(super) fn root() -> &'static Root {
    ROOT.get()
}

/// Whether the metadata of ordinary caches is in the domain.
#[inline(always)]
pub(crate) fn all_guarded() -> bool {
    mode() == Mode::All
}

/// Whether there is a domain, and `address` is in it.
#[inline(always)]
pub(crate) fn is_protected_at(address: Address) -> bool {
    super::contains(address) && mode() != Mode::Off
}

/// The heap of the ordinary caches. The mode is `All`.
#[inline(always)]
pub(crate) fn guarded_heap() -> &'static Heap<Guarded> {
    &GUARDED.get().heap
}

/// The heap of the protected caches. The mode is not `Off`.
#[inline(always)]
pub(crate) fn protected_heap() -> &'static Heap<Protected> {
    &PROTECTED.get().heap
}

fn random_start(part: usize) -> Address {
    let block = random() as usize % MAX_BLOCKS;
    VIEW.plus(part + block * BLOCK_BYTES)
}

/// Zeroed pages that last for ever.
fn room_for<T>(pool: &Pool, gfp: gfp_t) -> Option<NonNull<T>> {
    let place = pool.take(Block::order_for(size_of::<T>())?, gfp)?;
    // SAFETY: The pages are new, and large enough.
    unsafe { gate::zero(place, size_of::<T>()) };
    NonNull::new(place.0 as *mut T)
}

/// # Safety
///
/// As for [`ironheap_start_domain`].
unsafe fn start(machine: &ironheap_machine, gfp: gfp_t) -> Option<()> {
    // SAFETY: The parts of the view do not overlap. Nothing has read the statics, and a registry
    // of zeroes is an empty one.
    unsafe {
        let readable = Pool::new(random_start(READABLE), true);
        readable.top_up(gfp).then_some(())?;
        let place = room_for::<Root>(&readable, gfp)?;
        let state = Root {
            readable,
            hidden: Pool::new(random_start(HIDDEN), false),
            tasks: Tasks::new(random_start(RECORDS)),
            dead_creds: Graveyard::default(),
        };
        Gate::initialize(place, state);
        ROOT.set(place.as_ref());

        let spec = HeapSpec {
            frames: VIEW_PAGES,
            ..spec_for(machine)
        };
        PROTECTED.set(Registered {
            heap: Heap::new(spec, gfp)?,
            caches: room_for(&root().readable, gfp)?.as_ref(),
        });
        if mode() == Mode::All {
            GUARDED.set(Registered {
                heap: Heap::new(spec_for(machine), gfp)?,
                caches: room_for(&root().readable, gfp)?.as_ref(),
            });
        }
    }
    Some(())
}

/// Makes the domain, and says whether there was memory for it.
///
/// # Safety
///
/// It is called once, straight after `ironheap_start`, if the mode is not `off`.
#[no_mangle]
unsafe extern "C" fn ironheap_start_domain(machine: &ironheap_machine, gfp: gfp_t) -> bool {
    // SAFETY: The caller vouches for it.
    unsafe { start(machine, gfp) }.is_some()
}

/// Says whether `name` is a mode.
///
/// # Safety
///
/// The allocator has not started.
#[no_mangle]
unsafe extern "C" fn ironheap_set_domain_mode(name: CText<'_>) -> bool {
    let name = name.as_c_str();
    let found = Mode::NAMED.iter().find(|(_, known)| *known == name);
    found
        .map(|&(mode, _)| MODE.store(mode as u8, Relaxed))
        .is_some()
}

#[no_mangle]
extern "C" fn ironheap_domain_mode() -> *const c_char {
    let found = Mode::NAMED.iter().find(|(known, _)| *known == mode());
    found.map_or(ptr::null(), |(_, name)| name.as_ptr())
}
