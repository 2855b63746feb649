// SPDX-License-Identifier: GPL-2.0

//! Typed slab caches.
//!
//! A [`Cache<T>`] is a slab cache of its own for one type, so a `T` never shares a slab with
//! anything else. Its objects are owned by [`CacheBox`]es. Safe code cannot free one twice, free
//! it to another cache, or keep it beyond its cache.
//!
//! # Examples
//!
//! A box borrows its cache, and frees its object when it is dropped:
//!
//! ```
//! use kernel::c_str;
//! use kernel::ironheap::{Cache, CacheBox};
//!
//! struct Request {
//!     id: u32,
//!     retries: u8,
//! }
//!
//! let requests = Cache::<Request>::new(c_str!("doc_request"))?;
//! let mut request = CacheBox::new(&requests, Request { id: 7, retries: 0 }, GFP_KERNEL)?;
//! request.retries += 1;
//! assert_eq!((request.id, request.retries), (7, 1));
//! # Ok::<(), Error>(())
//! ```
//!
//! Where a borrow will not do, as in a driver's state, a box can hold a share of its cache:
//!
//! ```
//! use kernel::c_str;
//! use kernel::ironheap::{Cache, CacheBox};
//! use kernel::sync::Arc;
//!
//! let counters = Arc::new(Cache::<u64>::new(c_str!("doc_counter"))?, GFP_KERNEL)?;
//! let counter = CacheBox::new(counters.clone(), 41, GFP_KERNEL)?;
//! drop(counters);
//! assert_eq!(*counter + 1, 42);
//! # Ok::<(), Error>(())
//! ```

mod boxed;
mod cache;
#[cfg(CONFIG_IRONHEAP_LISTS)]
pub mod list;
#[cfg(CONFIG_IRONHEAP_SPATIAL)]
pub(crate) mod partition;
#[cfg(CONFIG_IRONHEAP_KSMAP)]
mod protected;
#[cfg(CONFIG_IRONHEAP_KSMAP)]
mod rare;

pub use boxed::CacheBox;
pub use cache::{Cache, CacheRef};
#[cfg(CONFIG_IRONHEAP_KSMAP)]
pub use protected::{Access, Hidden, ProtectedBox, ProtectedCache, ProtectedCacheRef, ReadOnly};
#[cfg(CONFIG_IRONHEAP_KSMAP)]
pub use rare::{rare_static, Rare};
