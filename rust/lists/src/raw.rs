// SPDX-License-Identifier: GPL-2.0

//! The only code that turns a number into a reference, or into an enum.
//!
//! The crate's users prove their side with the types in [`access`]. Within the crate, an address
//! that an object holds becomes a magazine only through the [`registry`], and the words of a
//! magazine are written only with links and other magazines.
//!
//! The types cannot tell when a magazine has changed hands. They count on the rest of the crate not
//! to use one that it has given back, nor a `Place` whose slot is empty, and to keep a magazine's
//! set of used slots true. So it is the crate's API that is sound, and not this module's alone.

pub(crate) mod access;
pub(crate) mod block;
pub(crate) mod magazine;
pub(crate) mod page;
pub(crate) mod place;
pub(crate) mod platform;
pub(crate) mod registry;
pub(crate) mod tag;
