// SPDX-License-Identifier: GPL-2.0

//! Why a request was refused.

/// Why a request was refused. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// A key is not the caller's, or the rights or the range make no sense.
    Invalid,
    /// There is no memory for a record.
    OutOfMemory,
    /// The caller's address space is attached already.
    AlreadyAttached,
}
