// SPDX-License-Identifier: GPL-2.0

//! Misc devices: as much of `<linux/miscdevice.h>` as a driver needs to give each open file an
//! object of its own.
//!
//! # Examples
//!
//! A device whose files each count how often they have been read:
//!
//! ```
//! use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
//! use kernel::c_str;
//! use kernel::ironheap::misc::{Driver, FileOperations, Registration};
//! use kernel::ironheap::{CacheBox, CacheOptions, StaticCache};
//! use kernel::uaccess::UserSliceWriter;
//!
//! struct Counter {
//!     first: u64,
//! }
//!
//! impl Driver for Counter {
//!     type File = CacheBox<AtomicU64>;
//!
//!     fn open(&self) -> Result<Self::File> {
//!         Ok(CacheBox::new(COUNTS.get()?, AtomicU64::new(self.first), GFP_KERNEL)?)
//!     }
//!
//!     fn read(count: &AtomicU64, to: &mut UserSliceWriter) -> Result {
//!         to.write(&count.fetch_add(1, Relaxed))
//!     }
//! }
//!
//! # // SAFETY: Code that is built in has no module.
//! # static THIS_MODULE: ThisModule = unsafe { ThisModule::from_ptr(core::ptr::null_mut()) };
//! static COUNTS: StaticCache<AtomicU64> =
//!     StaticCache::new(c_str!("doc_count"), CacheOptions::new().accounted());
//! static OPERATIONS: FileOperations<Counter> = FileOperations::new(&THIS_MODULE);
//!
//! // The name is free again once the registration is dropped.
//! for first in 0..2 {
//!     let device = Registration::new(c_str!("doc_counter"), &OPERATIONS, Counter { first })?;
//!     assert_eq!(device.driver().open()?.load(Relaxed), first);
//! }
//! # Ok::<(), Error>(())
//! ```

mod operations;
mod registration;

pub use operations::{Driver, FileOperations};
pub use registration::Registration;
