// SPDX-License-Identifier: MIT OR Apache-2.0

//! Any number of protection domains on x86's 15 protection keys.
//!
//! A [`Group`] is pages that no thread can touch until it asks. Asking takes no system call while
//! the group holds one of the hardware's keys, and opens the pages to that thread alone.
//!
//! ```
//! # mpk::Options::new().allow_fallback(true).init()?;
//! # #[cfg(any())]
//! mpk::init()?;
//! let mut secret = mpk::Group::new(4096)?;
//! secret.write()?.copy_from(0, b"hunter2")?;
//!
//! // Here any access to the group would fault.
//!
//! assert_eq!(secret.read()?.get(6), Some(b'2'));
//! # Ok::<(), mpk::Error>(())
//! ```
//!
//! The design follows the paper *libmpk: Software Abstraction for Intel Memory Protection Keys*.

#![warn(missing_docs)]

#[cfg(not(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")))]
compile_error!("libmpk needs Linux and glibc on x86-64");

mod access;
mod backend;
mod c;
mod cache;
mod error;
mod fallback;
mod group;
mod heap;
mod hold;
mod hooks;
mod init;
mod kernel_keys;
mod local;
mod mapping;
mod metadata;
mod page_protection;
mod pkey_set;
mod pkru;
mod protection;
mod sync;
mod sys;
mod thread;
mod view;

pub use backend::Backend;
pub use error::{Error, Result};
pub use group::Group;
pub use init::{init, status, Options, Status};
pub use protection::Protection;
pub use view::{ReadGuard, View, WriteGuard};
