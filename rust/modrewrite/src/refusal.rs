// SPDX-License-Identifier: GPL-2.0

//! What cannot be made safe, and where it is.

use std::fmt::{self, Display, Formatter};

/// A damaged module can have thousands.
const MOST_SHOWN: usize = 20;

/// What stands in the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Reason {
    NotCode,
    StrayRelocation,
    StrayBranch,
    Instrumented,
    CalledByName,
    Uninstrumentable,
    InnerPointer,
    SplitPair,
    Operand,
    NoUnwindData,
    ArgumentsByAddress,
    TooManyArguments,
    ThreadExit,
    BareReturn,
    InnerCall,
    OwnConvention,
}

impl Reason {
    /// Whether [`crate::mode::Mode::Place`] has no need of it.
    fn only_stops_moves(self) -> bool {
        use Reason::*;
        matches!(
            self,
            Uninstrumentable | NoUnwindData | ArgumentsByAddress | TooManyArguments | ThreadExit
        )
    }
}

impl Display for Reason {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::NotCode => "is not an instruction; keep data out of executable sections",
            Self::StrayRelocation => "has a relocation that is not one of its operands",
            Self::StrayBranch => "branches to a place that is not the start of an instruction",
            Self::Instrumented => {
                "is compiled for ftrace or CFI, which patch code at its load address"
            }
            Self::CalledByName => {
                "may list functions that BPF calls by name, at their load address"
            }
            Self::Uninstrumentable => "holds code that must not run through wrappers",
            Self::InnerPointer => {
                "points inside a function, as a jump table or a computed goto does"
            }
            Self::SplitPair => "has a jump label or a fixup in code that does not move with it",
            Self::Operand => "has a RIP-relative operand that has no absolute form",
            Self::NoUnwindData => "has no ORC data, so its stack arguments cannot be counted",
            Self::ArgumentsByAddress => {
                "is variadic or takes the address of a stack argument, and has a wrapper; \
                 name it with --variadic if no call has more than 22 arguments"
            }
            Self::TooManyArguments => "has more stack arguments than a wrapper forwards",
            Self::ThreadExit => "ends its thread, which would pin a generation for ever",
            Self::BareReturn => "returns or jumps away without a thunk",
            Self::InnerCall => "calls a place that is not the start of a function",
            Self::OwnConvention => "keeps a value in %r11 or the flags across a call",
        })
    }
}

/// One obstacle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// As `symbol+0x1f`.
    pub place: String,
    /// What is wrong there.
    pub reason: Reason,
}

impl Display for Refusal {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{} {}", self.place, self.reason)
    }
}

/// The error for a well-formed module whose code cannot be made safe.
#[derive(Debug)]
pub struct Refused(pub Vec<Refusal>);

impl Display for Refused {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        if self.0.iter().all(|it| it.reason.only_stops_moves()) {
            out.write_str("it cannot move, though it can be placed once:")?;
        } else {
            out.write_str("its code cannot leave home:")?;
        }
        for refusal in self.0.iter().take(MOST_SHOWN) {
            write!(out, "\n  {refusal}")?;
        }
        match self.0.len().saturating_sub(MOST_SHOWN) {
            0 => Ok(()),
            more => write!(out, "\n  and {more} more"),
        }
    }
}

impl std::error::Error for Refused {}

/// Gathers them, so that one run names all.
#[derive(Default)]
pub(crate) struct Refusals(Vec<Refusal>);

impl Refusals {
    pub(crate) fn add(&mut self, place: String, reason: Reason) {
        self.0.push(Refusal { place, reason });
    }

    pub(crate) fn into_result(self) -> Result<(), Refused> {
        if self.0.is_empty() {
            return Ok(());
        }
        Err(Refused(self.0))
    }
}
