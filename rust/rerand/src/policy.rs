// SPDX-License-Identifier: GPL-2.0

//! What the boot arguments and the CPU make of modules, and what sysfs says of it.

use crate::plan::RunFlags;
use core::ffi::CStr;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// The values of `ironheap.rerand=`. Each does more than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    /// Code runs at its load address.
    Off,
    /// It gets one alias.
    Place,
    /// It gets a new alias in each period.
    Move,
}

impl Mode {
    /// The mode of that name.
    pub fn parse(name: &CStr) -> Option<Self> {
        let modes = [Self::Off, Self::Place, Self::Move];
        modes.into_iter().find(|mode| mode.name() == name)
    }

    /// That of a module which runs from an alias.
    pub fn of(flags: RunFlags) -> Self {
        if flags.has(RunFlags::MOVES) {
            Self::Move
        } else {
            Self::Place
        }
    }

    fn name(self) -> &'static CStr {
        match self {
            Self::Off => c"off",
            Self::Place => c"place",
            Self::Move => c"move",
        }
    }
}

/// The boot arguments, but for the period.
#[derive(Clone, Copy, Debug)]
pub struct Arguments {
    /// `ironheap.rerand=`
    pub mode: Mode,
    /// `ironheap.rerand_encrypt=`
    pub encrypt: bool,
    /// `ironheap.rerand_stacks=`
    pub switch_stacks: bool,
    /// `ironheap.rerand_bare_returns=`
    pub allow_bare_returns: bool,
}

/// What the kernel's own functions return through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReturnThunk {
    /// A plain `ret`.
    None,
    /// One against ITS, which is any `ret` in the upper half of a cache line.
    Its,
    /// One that protects only at its own address, as against Retbleed and SRSO.
    Trained,
}

/// The CPU, and the mitigations that Linux has chosen for it.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    /// The kernel is a paravirtual guest of Xen.
    pub is_xen_pv: bool,
    /// Pages can be kept from being executed.
    pub has_nx: bool,
    /// Calls and returns are patched to count the depth of the stack.
    pub tracks_call_depth: bool,
    /// Indirect branches go through retpolines.
    pub uses_retpolines: bool,
    /// Indirect branches go through the thunks against ITS.
    pub uses_its_thunks: bool,
    /// What returns go through.
    pub return_thunk: ReturnThunk,
}

/// Why the layer is off though it was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)] // `describe` explains each.
pub enum StartError {
    XenPv,
    CallDepthTracking,
    NoNx,
    TrainedReturnThunk,
    NoAddressSpace,
    NoMemory,
    NoThread,
}

impl StartError {
    /// For the log.
    pub const fn describe(self) -> &'static CStr {
        match self {
            Self::XenPv => c"Xen PV owns the page tables",
            Self::CallDepthTracking => {
                c"call-depth tracking patches code in ways that work only at its load address"
            }
            Self::NoNx => c"the CPU cannot keep code from being executed at its load address",
            Self::TrainedReturnThunk => {
                c"far code cannot use this CPU's return thunk; rerand_bare_returns=on accepts that"
            }
            Self::NoAddressSpace => c"the vmalloc area has no space",
            Self::NoMemory => c"there is no memory",
            Self::NoThread => c"its thread did not start",
        }
    }
}

/// What is done to modules while the layer is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    /// How a module runs, as far as its plan supports it.
    pub flags: RunFlags,
    /// Whether wrappers take a stack from a pool.
    pub switches_stacks: bool,
    /// Whether code in an alias returns without the thunk that this CPU needs.
    pub has_bare_returns: bool,
}

impl Policy {
    /// `None` if the layer was not asked for.
    pub fn choose(arguments: Arguments, cpu: Cpu) -> Result<Option<Self>, StartError> {
        if arguments.mode == Mode::Off {
            return Ok(None);
        }
        if cpu.is_xen_pv {
            return Err(StartError::XenPv);
        }
        if cpu.tracks_call_depth {
            return Err(StartError::CallDepthTracking);
        }
        if !cpu.has_nx {
            return Err(StartError::NoNx);
        }
        // No direct branch from an alias reaches that thunk, and a copy of it would not be trained.
        let has_bare_returns = cpu.return_thunk == ReturnThunk::Trained;
        if has_bare_returns && !arguments.allow_bare_returns {
            return Err(StartError::TrainedReturnThunk);
        }

        let moves = arguments.mode == Mode::Move;
        // Under ITS, only the one return among the stubs lies where it is safe to branch from.
        let has_its = cpu.uses_its_thunks || cpu.return_thunk == ReturnThunk::Its;
        Ok(Some(Self {
            flags: RunFlags::MOVES.only_if(moves)
                | RunFlags::ENCRYPTS.only_if(moves && arguments.encrypt)
                | RunFlags::RETPOLINE.only_if(cpu.uses_retpolines || has_its)
                | RunFlags::RETURN_THUNK.only_if(has_its),
            switches_stacks: moves && arguments.switch_stacks,
            has_bare_returns,
        }))
    }
}

/// The highest mode that any module asks for, of those that were configured or have been loaded.
/// One from outside the tree may be the first.
pub struct Demand(AtomicU8);

impl Demand {
    /// No module asks for anything.
    pub const fn none() -> Self {
        Self(AtomicU8::new(Mode::Off as u8))
    }

    /// Takes note of a module that asks for `mode`.
    pub fn raise(&self, mode: Mode) {
        self.0.fetch_max(mode as u8, Relaxed);
    }

    /// What is really done to modules, which may be less than what the policy allows.
    pub fn status(&self, policy: Option<Policy>, period_ms: u32) -> &'static CStr {
        let Some(policy) = policy else {
            return Mode::Off.name();
        };
        match self.0.load(Relaxed) {
            asked if asked == Mode::Off as u8 => c"idle",
            asked if asked == Mode::Place as u8 || period_ms == 0 => Mode::Place.name(),
            _ => Mode::of(policy.flags).name(),
        }
    }
}
