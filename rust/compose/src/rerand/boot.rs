// SPDX-License-Identifier: GPL-2.0

//! The boot arguments, what they and the CPU make of modules, and the layer's start.

use super::worker::ironheap_period_ms;
use super::{Linux, MOVER, MOVER_GFP};
use crate::glue::{self, ironheap_region_plan, ironheap_rerand_wishes};
use crate::text::CText;
use core::ffi::{c_char, CStr};
use core::mem::MaybeUninit;
use core::ptr;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};
use ironheap_base::{Address, Frame};
use ironheap_rerand::plan::Facts;
use ironheap_rerand::{Layout, Mover};

const MODES: [&CStr; 3] = [c"off", c"place", c"move"];
const OFF: u8 = 0;
const PLACE: u8 = 1;
const MOVE: u8 = 2;

const DEFAULT_MODE: u8 = if cfg!(CONFIG_IRONHEAP_RERAND_DEFAULT_OFF) {
    OFF
} else if cfg!(CONFIG_IRONHEAP_RERAND_DEFAULT_PLACE) {
    PLACE
} else {
    MOVE
};

/// An index into [`MODES`]: what was asked for, and from the start on, what is in force.
#[link_section = ".data..ro_after_init"]
static MODE: AtomicU8 = AtomicU8::new(DEFAULT_MODE);

#[link_section = ".data..ro_after_init"]
static WANTED: AtomicU8 = AtomicU8::new(Facts::NONE.0);

/// The most that any module asks for, of those that were configured or have been loaded.
static MOST_ASKED: AtomicU8 = AtomicU8::new(OFF);

/// Hears of a module that runs from an alias. One from outside the tree may be the first.
pub(super) fn note_module(facts: Facts) {
    MOST_ASKED.fetch_max(if facts.has(Facts::MOVES) { MOVE } else { PLACE }, Relaxed);
}

/// How a module is to run if it can. `None` if it is to stay at home.
pub(super) fn wanted() -> Option<Facts> {
    (MODE.load(Relaxed) != OFF).then(|| Facts(WANTED.load(Relaxed)))
}

/// Says whether `name` is a mode.
///
/// # Safety
///
/// The layer has yet to start.
#[no_mangle]
unsafe extern "C" fn ironheap_ask_for_rerand(name: CText<'_>) -> bool {
    let name = name.as_c_str();
    let found = MODES.iter().position(|&known| known == name);
    found.map(|mode| MODE.store(mode as u8, Relaxed)).is_some()
}

/// What is really done to modules, which may be less than what is allowed.
#[no_mangle]
extern "C" fn ironheap_rerand_mode() -> *const c_char {
    let allowed = MODE.load(Relaxed);
    match allowed.min(MOST_ASKED.load(Relaxed)) {
        OFF if allowed != OFF => c"idle",
        MOVE if ironheap_period_ms() == 0 => MODES[usize::from(PLACE)],
        mode => MODES[usize::from(mode)],
    }
    .as_ptr()
}

#[no_mangle]
extern "C" fn ironheap_rerand_moves() -> bool {
    MODE.load(Relaxed) == MOVE
}

/// Returns why the layer is off though it was asked for, or null.
///
/// # Safety
///
/// It is called once, before any module is loaded and while threads can be started.
#[no_mangle]
unsafe extern "C" fn ironheap_rerand_start(wishes: &ironheap_rerand_wishes) -> *const c_char {
    let mode = MODE.swap(OFF, Relaxed);
    if mode == OFF {
        return ptr::null();
    }
    if !wishes.obstacle.is_null() {
        return wishes.obstacle;
    }
    // No direct branch from an alias reaches that thunk, and a copy of it would not be trained.
    if wishes.needs_kernel_thunk && !wishes.allow_bare_returns {
        return c"far code cannot use this CPU's return thunk; rerand_bare_returns=on accepts that"
            .as_ptr();
    }
    let Some(layout) = reserve_region() else {
        return c"the vmalloc area has no room".as_ptr();
    };
    let mover = Mover::new(Linux::default(), layout, wishes.switch_stacks);
    // SAFETY: The caller vouches for it, and there is no thread yet.
    if unsafe { MOVER.set(mover, MOVER_GFP) }.is_none() {
        return c"there is no memory".as_ptr();
    }
    // SAFETY: The caller vouches for it.
    if mode == MOVE && !unsafe { glue::ironheap_start_mover() } {
        return c"its thread did not start".as_ptr();
    }

    // Under ITS, only the one return among the stubs lies where it is safe to branch from.
    let wanted = Facts::MOVES.only_if(mode == MOVE)
        | Facts::ENCRYPTS.only_if(wishes.encrypt)
        | Facts::RETPOLINE.only_if(wishes.needs_retpoline || wishes.has_its)
        | Facts::RETURN_THUNK.only_if(wishes.has_its);
    WANTED.store(wanted.0, Relaxed);
    if wishes.any_moves || wishes.any_is_placed {
        note_module(Facts::MOVES.only_if(wishes.any_moves));
    }
    MODE.store(mode, Relaxed);
    ptr::null()
}

fn reserve_region() -> Option<Layout> {
    let mut plan = MaybeUninit::<ironheap_region_plan>::uninit();
    // SAFETY: It fills the plan if it succeeds.
    let plan =
        unsafe { glue::ironheap_reserve_region(plan.as_mut_ptr()).then(|| plan.assume_init())? };
    Some(Layout {
        top: Frame(plan.top_frame as usize),
        levels: plan.levels as usize,
        start: Address(plan.start as usize),
        pages: plan.pages as usize,
        link_bits: plan.link_bits,
        code_bits: plan.code_bits,
        key_bits: plan.key_bits,
        stack_bits: plan.stack_bits,
        frame_mask: plan.frame_mask,
    })
}
