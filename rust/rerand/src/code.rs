// SPDX-License-Identifier: GPL-2.0

//! What the mover is told of a module.

use crate::plan::RunFlags;
use ironheap_base::Address;

/// Tells one module from another. On Linux it is the address of the `struct module`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModuleId(pub usize);

/// The code of a module that has been edited to run from anywhere.
#[derive(Clone, Copy)]
pub struct Code {
    /// The module.
    pub module_id: ModuleId,
    /// Where it was loaded.
    pub load_address: Address,
    /// Its size.
    pub pages: usize,
    /// The constant that leads its wrappers to the current generation.
    pub current: Address,
    /// What the edits were made for.
    pub flags: RunFlags,
}
