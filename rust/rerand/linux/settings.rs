// SPDX-License-Identifier: GPL-2.0

//! The mode, the period, and the policy that is in force.

use crate::glue::{self, rerand_boot_info};
use core::ffi::c_char;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::export;
use ironheap_linux::text::CText;
use ironheap_rerand::policy::{Arguments, Cpu, Demand, Mode, Policy, ReturnThunk, StartError};

const DEFAULT_MODE: Mode = if cfg!(CONFIG_IRONHEAP_RERAND_DEFAULT_OFF) {
    Mode::Off
} else if cfg!(CONFIG_IRONHEAP_RERAND_DEFAULT_PLACE) {
    Mode::Place
} else {
    Mode::Move
};

/// What `ironheap.rerand=` asks for.
#[link_section = ".data..ro_after_init"]
static MODE: SetAtBoot<Mode> = SetAtBoot::new(DEFAULT_MODE);

#[link_section = ".data..ro_after_init"]
static POLICY: SetAtBoot<Option<Policy>> = SetAtBoot::new(None);

pub(crate) static DEMAND: Demand = Demand::none();

static PERIOD_MS: AtomicU32 = AtomicU32::new(glue::RERAND_DEFAULT_PERIOD_MS);

/// `None` unless the layer has started.
#[inline]
pub(crate) fn policy() -> Option<Policy> {
    *POLICY.get()
}

/// Zero pauses the moves.
#[inline]
pub(crate) fn period_ms() -> u32 {
    PERIOD_MS.load(Relaxed)
}

pub(crate) fn choose_policy(info: &rerand_boot_info) -> Result<Option<Policy>, StartError> {
    let arguments = Arguments {
        mode: *MODE.get(),
        encrypt: info.encrypt,
        switch_stacks: info.switch_stacks,
        allow_bare_returns: info.allow_bare_returns,
    };
    let cpu = Cpu {
        is_xen_pv: info.is_xen_pv,
        has_nx: info.has_nx,
        tracks_call_depth: info.tracks_call_depth,
        uses_retpolines: info.uses_retpolines,
        uses_its_thunks: info.uses_its_thunks,
        return_thunk: match (info.uses_return_thunk, info.return_thunk_is_its) {
            (false, _) => ReturnThunk::None,
            (true, true) => ReturnThunk::Its,
            (true, false) => ReturnThunk::Trained,
        },
    };
    Policy::choose(arguments, cpu)
}

/// From now on, modules are loaded under `policy`.
///
/// # Safety
///
/// The kernel is booting. No module can be loaded yet, and the layer has no files in sysfs.
pub(crate) unsafe fn enable(policy: Policy, info: &rerand_boot_info) {
    // SAFETY: Only the loader and sysfs read it, and neither runs yet.
    unsafe { POLICY.set(Some(policy)) };
    if info.any_is_placed {
        DEMAND.raise(Mode::Place);
    }
    if info.any_moves {
        DEMAND.raise(Mode::Move);
    }
}

export!(
    /// Says whether `name` is a mode.
    ///
    /// # Safety
    ///
    /// The boot arguments are being parsed.
    unsafe fn rerand_set_mode(name: CText<'_>) -> bool {
        let Some(mode) = Mode::parse(name.as_c_str()) else {
            return false;
        };
        // SAFETY: One CPU runs, and the mode is first read by an initcall.
        unsafe { MODE.set(mode) };
        true
    }

    /// The text of `/sys/kernel/ironheap/rerand`.
    fn rerand_status() -> *const c_char {
        DEMAND.status(policy(), period_ms()).as_ptr()
    }

    fn rerand_period_ms() -> u32 {
        period_ms()
    }

    fn rerand_set_period_ms(period: u32) {
        PERIOD_MS.store(period, Relaxed);
        // SAFETY: It works at any time, even before there is a thread.
        unsafe { glue::rerand_wake_mover() }
    }
);
