// SPDX-License-Identifier: MIT OR Apache-2.0

//! The three ways to enforce protections.

/// How the library enforces protections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// Keys, and the kernel's helper.
    Helper = 1,
    /// Keys without the helper. Other threads are reached by signals or the page tables.
    Signals = 2,
    /// No keys: a group that one thread opens is open to all, and metadata is not protected.
    Mprotect = 3,
}
