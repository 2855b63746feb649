// SPDX-License-Identifier: GPL-2.0

//! The boot arguments, the choice of a gate, and the layer's start.

use super::{collect, BUDGET, WINDOWS};
use crate::glue::{self, gfp_t, ironheap_gate, ironheap_obstacles, ironheap_window_plan};
use crate::text::CText;
use core::ffi::{c_char, CStr};
use core::ptr;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use ironheap_base::Address;
use ironheap_temporal::{Gate, Key, KeyRegister, Keys, Layout, Unmap, Windows};

const GATES: [(ironheap_gate, &CStr); 5] = [
    (glue::IRONHEAP_GATE_OFF, c"off"),
    (glue::IRONHEAP_GATE_AUTO, c"auto"),
    (glue::IRONHEAP_GATE_PKU, c"pku"),
    (glue::IRONHEAP_GATE_PKS, c"pks"),
    (glue::IRONHEAP_GATE_UNMAP, c"unmap"),
];

const DEFAULT_GATE: ironheap_gate = if cfg!(CONFIG_IRONHEAP_TEMPORAL_DEFAULT_OFF) {
    glue::IRONHEAP_GATE_OFF
} else if cfg!(CONFIG_IRONHEAP_TEMPORAL_DEFAULT_PKU) {
    glue::IRONHEAP_GATE_PKU
} else if cfg!(CONFIG_IRONHEAP_TEMPORAL_DEFAULT_PKS) {
    glue::IRONHEAP_GATE_PKS
} else if cfg!(CONFIG_IRONHEAP_TEMPORAL_DEFAULT_UNMAP) {
    glue::IRONHEAP_GATE_UNMAP
} else {
    glue::IRONHEAP_GATE_AUTO
};

/// What was asked for, and from the start of the heap on, what is in force.
#[link_section = ".data..ro_after_init"]
static GATE: AtomicU32 = AtomicU32::new(DEFAULT_GATE);

/// PKRU, of which user mode keeps the lower keys.
struct UserKeys;
/// PKRS. Every other kernel page has key 0.
struct SupervisorKeys;

impl KeyRegister for UserKeys {
    const FIRST: Key = Key(glue::IRONHEAP_FIRST_GATE_KEY as u8);
    const LASTING: Key = Key(Self::FIRST.0 + 3);

    fn load_everywhere(&self, rights: u32) {
        // SAFETY: The collector runs with interrupts on, and keeps CPUs from coming and going.
        unsafe { glue::ironheap_load_keys_everywhere(rights) }
    }
}

impl KeyRegister for SupervisorKeys {
    const FIRST: Key = Key(1);
    const LASTING: Key = Key(0);

    fn load_everywhere(&self, rights: u32) {
        // SAFETY: As above.
        unsafe { glue::ironheap_load_keys_everywhere(rights) }
    }
}

pub(super) fn is_on() -> bool {
    GATE.load(Relaxed) != glue::IRONHEAP_GATE_OFF
}

/// Says whether `name` is a gate.
///
/// # Safety
///
/// The heap has yet to start.
#[no_mangle]
unsafe extern "C" fn ironheap_ask_for_gate(name: CText<'_>) -> bool {
    let name = name.as_c_str();
    let found = GATES.iter().find(|known| known.1 == name);
    found.map(|known| GATE.store(known.0, Relaxed)).is_some()
}

/// The gate that can be had. If that is none though one was asked for, `why_not` is the obstacle.
#[no_mangle]
extern "C" fn ironheap_choose_gate(
    obstacles: &ironheap_obstacles,
    why_not: &mut *const c_char,
) -> ironheap_gate {
    let (gate, obstacle) = match GATE.load(Relaxed) {
        glue::IRONHEAP_GATE_OFF => return glue::IRONHEAP_GATE_OFF,
        glue::IRONHEAP_GATE_PKU => (glue::IRONHEAP_GATE_PKU, obstacles.to_pku),
        glue::IRONHEAP_GATE_PKS => (glue::IRONHEAP_GATE_PKS, obstacles.to_pks),
        // Keys save no flush, as each rotation needs one for its survivors.
        _ => (glue::IRONHEAP_GATE_UNMAP, ptr::null()),
    };
    let first = [obstacles.to_windows, obstacle]
        .into_iter()
        .find(|why| !why.is_null());
    first.map_or(gate, |why| {
        *why_not = why;
        glue::IRONHEAP_GATE_OFF
    })
}

#[no_mangle]
extern "C" fn ironheap_temporal_gate() -> *const c_char {
    let found = GATES.iter().find(|known| known.0 == GATE.load(Relaxed));
    found.map_or(c"off", |known| known.1).as_ptr()
}

/// Says whether there was memory. `rights` become those that the gate's keys start with.
///
/// # Safety
///
/// It is called once, when the heaps have started and before the first cache is made. Unless the
/// gate is off, `plan` describes addresses that nothing else uses, and whose top tables are in
/// `ironheap_top_tables`.
#[no_mangle]
unsafe extern "C" fn ironheap_temporal_start(
    gate: ironheap_gate,
    plan: &ironheap_window_plan,
    rights: &mut u32,
    gfp: gfp_t,
) -> bool {
    GATE.store(gate, Relaxed);
    let gate: &'static dyn Gate = match gate {
        glue::IRONHEAP_GATE_OFF => return true,
        glue::IRONHEAP_GATE_PKU => &Keys(UserKeys),
        glue::IRONHEAP_GATE_PKS => &Keys(SupervisorKeys),
        _ => &Unmap,
    };
    let layout = Layout {
        start: Address(plan.start as usize),
        shift: plan.shift,
        count: plan.count as usize,
        page_bits: plan.page_bits,
        link_bits: plan.link_bits,
        frame_mask: plan.frame_mask,
    };
    *rights = gate.first_closed().closed();
    // SAFETY: The caller vouches for the addresses, and loads the rights into each CPU. Nothing
    // has used the layer yet.
    let started = unsafe {
        Windows::start(layout, gate, gfp).and_then(|(windows, collector)| {
            WINDOWS.set(windows);
            collect::COLLECTOR.set(collector, gfp)
        })
    };
    started.is_some()
}

/// `limit` is the quarantine's, or 0 if the user has not chosen one.
#[no_mangle]
extern "C" fn ironheap_scale_budget(ram: usize, limit: usize) {
    BUDGET.scale(ram, Some(limit).filter(|&limit| limit != 0));
}

/// Whether `name` is one of the comma-separated `names`.
#[no_mangle]
extern "C" fn ironheap_is_listed(name: CText<'_>, names: CText<'_>) -> bool {
    let name = name.to_bytes();
    let mut listed = names.to_bytes().split(|&byte| byte == b',');
    !name.is_empty() && listed.any(|listed| listed == name)
}
