// SPDX-License-Identifier: GPL-2.0

//! The binding of `ksmap` to Linux.
//!
//! Protected memory is mapped twice. All pointers lead to the read-only mapping, and only the gate
//! can reach the writable one. Whatever decides where the gate writes is in protected memory too,
//! or is read-only once the kernel has booted, or is checked against one of those.

mod arch;
mod boot;
mod caches;
mod cred;
mod entry;
mod gate;
mod groups;
mod heap;
mod map;
mod memory;
mod mode;
mod platform;
mod pool;
mod private;
mod record;
mod started;
mod state;
mod task;
mod task_creds;
mod window;

pub use caches::{admits_cache, create_protected_cache, for_each_readable_range, protected_page};
pub use heap::{heap_protecting, protected_heap, RegisteredHeap};
pub use map::{contains, READ_ONLY};
pub use memory::Memory;
pub use platform::{ProtectedMetadata, ProtectedObjects};

ironheap_linux::glue!("ksmap", ironheap_linux::glue);
