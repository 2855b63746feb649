// SPDX-License-Identifier: GPL-2.0

//! The mode and the gate in force.

use crate::glue::{self, ironheap_ksmap_gate, ironheap_ksmap_obstacles};
use core::ffi::c_char;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};
use ironheap_ksmap::{GateKind, GateSetting, Mode, Obstacles};
use ironheap_linux::boot::SetAtBoot;
use ironheap_linux::export;
use ironheap_linux::text::CText;

const DEFAULT: Mode = if cfg!(CONFIG_IRONHEAP_KSMAP_DEFAULT_OFF) {
    Mode::Off
} else if cfg!(CONFIG_IRONHEAP_KSMAP_DEFAULT_ALL) {
    Mode::All
} else {
    Mode::Cred
};

#[link_section = ".data..ro_after_init"]
static MODE: AtomicU8 = AtomicU8::new(DEFAULT as u8);

#[inline(always)]
pub(crate) fn mode() -> Mode {
    match MODE.load(Relaxed) {
        mode if mode == Mode::All as u8 => Mode::All,
        mode if mode == Mode::Cred as u8 => Mode::Cred,
        _ => Mode::Off,
    }
}

/// Whether the metadata of ordinary caches, and of the other layers, is protected.
#[inline(always)]
pub(crate) fn protects_all() -> bool {
    MODE.load(Relaxed) == Mode::All as u8
}

const DEFAULT_GATE: GateSetting = if cfg!(CONFIG_IRONHEAP_KSMAP_GATE_DEFAULT_SMAP) {
    GateSetting::Only(GateKind::Smap)
} else if cfg!(CONFIG_IRONHEAP_KSMAP_GATE_DEFAULT_PKS) {
    GateSetting::Only(GateKind::Pks)
} else if cfg!(CONFIG_IRONHEAP_KSMAP_GATE_DEFAULT_PRIVATE) {
    GateSetting::Only(GateKind::Private)
} else {
    GateSetting::Auto
};

/// What is asked for, and from the layer's start on the gate that it has.
#[link_section = ".data..ro_after_init"]
static GATE: SetAtBoot<GateSetting> = SetAtBoot::new(DEFAULT_GATE);

#[inline(always)]
pub(crate) fn uses_smap() -> bool {
    *GATE.get() == GateSetting::Only(GateKind::Smap)
}

export!(
    /// Says whether `name` is a setting.
    ///
    /// # Safety
    ///
    /// No layer has started, and one CPU runs.
    unsafe fn ironheap_ksmap_ask_for_gate(name: CText<'_>) -> bool {
        // SAFETY: Nothing else runs.
        let set = |setting| unsafe { GATE.set(setting) };
        GateSetting::from_name(name.as_c_str()).map(set).is_some()
    }

    /// The gate that this machine gets. If none, `why_not` is set. With `is_final`, it is settled.
    ///
    /// # Safety
    ///
    /// The layer has not started, and one CPU runs.
    unsafe fn ironheap_ksmap_choose_gate(
        found: &ironheap_ksmap_obstacles,
        is_final: bool,
        why_not: &mut *const c_char,
    ) -> ironheap_ksmap_gate {
        let reason = |text: *const c_char| Some(text).filter(|it| !it.is_null());
        let obstacles = Obstacles {
            to_any: reason(found.to_any),
            to_smap: reason(found.to_smap),
            to_pks: reason(found.to_pks),
        };
        let chosen = GATE.get().choose(mode(), found.has_pti, obstacles);
        if let Some(gate) = chosen.ok().filter(|_| is_final) {
            // SAFETY: Nothing else runs.
            unsafe { GATE.set(GateSetting::Only(gate)) }
        }
        match chosen {
            Ok(GateKind::Smap) => glue::IRONHEAP_KSMAP_SMAP,
            Ok(GateKind::Pks) => glue::IRONHEAP_KSMAP_PKS,
            Ok(GateKind::Private) => glue::IRONHEAP_KSMAP_PRIVATE,
            Err(reason) => {
                *why_not = reason;
                glue::IRONHEAP_KSMAP_NO_GATE
            }
        }
    }

    fn ironheap_ksmap_gate_name() -> *const c_char {
        match mode() {
            Mode::Off => Mode::Off.name().as_ptr(),
            _ => GATE.get().name().as_ptr(),
        }
    }

    /// Says whether `name` is a mode.
    ///
    /// # Safety
    ///
    /// No layer has started.
    unsafe fn ironheap_ksmap_set_mode(name: CText<'_>) -> bool {
        Mode::from_name(name.as_c_str())
            .map(|mode| MODE.store(mode as u8, Relaxed))
            .is_some()
    }

    fn ironheap_ksmap_mode() -> *const c_char {
        mode().name().as_ptr()
    }
);
