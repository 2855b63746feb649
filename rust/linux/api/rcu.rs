// SPDX-License-Identifier: GPL-2.0

//! Objects that are read without a lock or a count, and freed after a grace period.
//!
//! An [`RcuArc`] is a [`super::CacheArc`] whose object outlasts every [`ReadGuard`] that could
//! have seen it. An [`RcuCell`] holds one for readers to find, and an array of those is a table.
//!
//! As with `call_rcu()`, the value is dropped in a soft interrupt. So its `Drop` must not sleep, or
//! take a lock that tasks hold with soft interrupts on. It may queue work that does. A module is
//! not unloaded until its values have been dropped.
//!
//! # Examples
//!
//! ```
//! use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
//! use kernel::c_str;
//! use kernel::ironheap::rcu::{self, RcuArc, RcuCell, RcuCounted};
//! use kernel::ironheap::{CacheOptions, StaticCache};
//!
//! struct Config {
//!     limit: u32,
//! }
//!
//! impl Drop for Config {
//!     fn drop(&mut self) {
//!         IS_DROPPED.store(true, Relaxed);
//!     }
//! }
//!
//! static CONFIGS: StaticCache<RcuCounted<Config>> =
//!     StaticCache::new(c_str!("doc_config"), CacheOptions::new());
//! static CURRENT: RcuCell<Config> = RcuCell::new();
//! static IS_DROPPED: AtomicBool = AtomicBool::new(false);
//!
//! CURRENT.replace(Some(RcuArc::new(CONFIGS.get()?, Config { limit: 8 }, GFP_KERNEL)?));
//!
//! let guard = rcu::read_lock();
//! let config = CURRENT.read(&guard).ok_or(ENOENT)?;
//! CURRENT.replace(None);
//! let seen = (config.limit, IS_DROPPED.load(Relaxed));
//! drop(guard);
//! assert_eq!(seen, (8, false));
//!
//! rcu::barrier();
//! assert!(IS_DROPPED.load(Relaxed));
//! # Ok::<(), Error>(())
//! ```

mod arc;
mod cell;
mod guard;

pub use arc::{AfterGracePeriod, RcuArc, RcuArcBorrow, RcuCounted};
pub use cell::RcuCell;
pub use guard::{barrier, read_lock, ReadGuard};
