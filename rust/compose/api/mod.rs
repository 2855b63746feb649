// SPDX-License-Identifier: GPL-2.0

//! Typed slab caches.
//!
//! A [`Cache<T>`] is a slab cache of its own for one type, so a `T` never shares a slab with
//! anything else. Its objects are owned by [`CacheBox`]es. Safe code cannot free one twice, free
//! it to another cache, or keep it beyond its cache.
//!
//! | For | See |
//! |---|---|
//! | A cache that lasts as long as its module | [`StaticCache`] |
//! | Flags, alignment and user copies | [`CacheOptions`] |
//! | An object with several owners | [`CacheArc`] |
//! | Readers that take no lock | [`rcu`] |
//! | Items that follow a value in its object | [`Payload`], [`LockedPayload`] |
//! | Deferred work | [`StaticQueue`] |
//! | An object for each open file | [`misc`] |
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

mod arc;
mod arc_borrow;
mod boxed;
mod cache;
mod cache_ref;
mod counted;
#[cfg(CONFIG_IRONHEAP_LISTS)]
pub mod list;
mod locked_payload;
pub mod misc;
mod options;
#[cfg(CONFIG_IRONHEAP_SPATIAL)]
pub(crate) mod partition;
mod payload;
#[cfg(CONFIG_IRONHEAP_KSMAP)]
mod protected;
#[cfg(CONFIG_IRONHEAP_KSMAP)]
mod rare;
pub mod rcu;
mod static_cache;
mod static_queue;
mod work;

pub use arc::CacheArc;
pub use arc_borrow::CacheArcBorrow;
pub use boxed::{CacheBox, UninitBox};
pub use cache::Cache;
pub use cache_ref::CacheRef;
pub use counted::{AtOnce, Counted, Release};
pub use locked_payload::LockedPayload;
pub use options::{CacheOptions, Holds};
pub use payload::{impl_has_payload, HasPayload, Payload};
#[cfg(CONFIG_IRONHEAP_KSMAP)]
pub use protected::{Access, Hidden, ProtectedBox, ProtectedCache, ProtectedCacheRef, ReadOnly};
#[cfg(CONFIG_IRONHEAP_KSMAP)]
pub use rare::{rare_static, Rare};
pub use static_cache::StaticCache;
pub use static_queue::{ModuleQueue, StaticQueue};
