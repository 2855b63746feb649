// SPDX-License-Identifier: GPL-2.0

//! The ways in which a call can fail.

/// Why there is no new cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CreateError {
    /// The objects have no size, or fit no block.
    BadSize,
    /// The usercopy region reaches outside the object.
    BadUsercopyRegion,
    /// There is no memory for its metadata.
    OutOfMemory,
}

/// A free that changed nothing. [`crate::Heap::explain_refusal`] says why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refused;
