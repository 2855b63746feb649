// SPDX-License-Identifier: GPL-2.0

//! The ways to open the writable mapping, and the choice of one.

use crate::mode::Mode;
use core::ffi::CStr;

/// A way to keep the writable mapping shut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GateKind {
    /// It has user pages, which the AC flag opens. It needs page-table isolation.
    Smap,
    /// It has a protection key for supervisor pages, which an MSR opens.
    Pks,
    /// It is in an address space of its own, which needs nothing of the CPU.
    Private,
}

/// The reasons, if any, why a machine cannot have a gate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Obstacles<Reason> {
    /// Any of them.
    pub to_any: Option<Reason>,
    /// [`GateKind::Smap`]
    pub to_smap: Option<Reason>,
    /// [`GateKind::Pks`]
    pub to_pks: Option<Reason>,
}

/// A value of `ironheap.ksmap_gate=`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GateSetting {
    /// The cheapest that the machine can have.
    Auto,
    /// This one or none.
    Only(GateKind),
}

impl GateSetting {
    /// The word that selects it.
    pub const fn name(self) -> &'static CStr {
        match self {
            Self::Auto => c"auto",
            Self::Only(GateKind::Smap) => c"smap",
            Self::Only(GateKind::Pks) => c"pks",
            Self::Only(GateKind::Private) => c"private",
        }
    }

    /// The setting that `name` selects.
    pub fn from_name(name: &CStr) -> Option<Self> {
        let gates = [GateKind::Smap, GateKind::Pks, GateKind::Private].map(Self::Only);
        (gates.into_iter().chain([Self::Auto])).find(|known| known.name() == name)
    }

    /// The gate to use, or what is in its way. `has_pti` says that the machine pays for page-table
    /// isolation anyway.
    ///
    /// That costs each system call about as much as one window of the other gates, and SMAP's own
    /// windows are nearly free. So SMAP wins where it is paid for, or where most calls open one.
    pub fn choose<Reason>(
        self,
        mode: Mode,
        has_pti: bool,
        obstacles: Obstacles<Reason>,
    ) -> Result<GateKind, Reason> {
        let smap_is_cheapest = has_pti || mode == Mode::All;
        let (gate, obstacle) = match self {
            Self::Auto if smap_is_cheapest && obstacles.to_smap.is_none() => (GateKind::Smap, None),
            Self::Auto if obstacles.to_pks.is_none() => (GateKind::Pks, None),
            Self::Auto | Self::Only(GateKind::Private) => (GateKind::Private, None),
            Self::Only(GateKind::Smap) => (GateKind::Smap, obstacles.to_smap),
            Self::Only(GateKind::Pks) => (GateKind::Pks, obstacles.to_pks),
        };
        obstacles.to_any.or(obstacle).map_or(Ok(gate), Err)
    }
}
