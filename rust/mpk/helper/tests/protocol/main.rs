// SPDX-License-Identifier: GPL-2.0

//! The helper on a model of the kernel, with two CPUs' work interleaved at each call into it.
//!
//! Memory is sequentially consistent here. The barriers are in C, and the guest tests run them.

mod interleave;
mod kernel;
mod records;
mod rights;
