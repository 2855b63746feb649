// SPDX-License-Identifier: GPL-2.0

//! The functions that C calls, as declared in `rust.h`.
//!
//! A reference or a [`CText`] among their arguments is a pointer that C promises to be valid. An
//! [`Address`] is a pointer that may be anything.
//!
//! [`Address`]: ironheap_base::Address
//! [`CText`]: crate::text::CText

mod alloc;
mod cache;
pub(crate) mod free;
mod query;
