// SPDX-License-Identifier: GPL-2.0

//! The values of `--mode`.

/// What the module must be fit for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// To be put at one far address. This asks less of its code.
    Place,
    /// Also to keep moving.
    Move,
}
