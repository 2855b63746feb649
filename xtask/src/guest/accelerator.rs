// SPDX-License-Identifier: GPL-2.0
//! How QEMU runs the guest's code.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accelerator {
    Kvm,
    Tcg,
}
