// SPDX-License-Identifier: GPL-2.0

//! A module that keeps its objects in a typed slab cache.
//!
//! ```sh
//! cargo xtask run --profile ironheap --module samples/rust-cache -- \
//!     sh -c 'insmod /run/modules/rust_cache.ko && grep rust_cache /proc/slabinfo'
//! ```

use kernel::c_str;
use kernel::ironheap::{Cache, CacheBox};
use kernel::prelude::*;
use kernel::sync::{new_spinlock, Arc, SpinLock};

module! {
    type: RustCache,
    name: "rust_cache",
    description: "Sample of Ironheap's typed caches",
    license: "GPL",
}

const CONNECTIONS: u64 = 100;

/// It holds a lock, so it must be made in place and never move.
#[pin_data]
struct Connection {
    id: u64,
    #[pin]
    bytes_sent: SpinLock<u64>,
}

impl Connection {
    fn new(id: u64) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            id,
            bytes_sent <- new_spinlock!(0),
        })
    }
}

/// Each box holds a share of the cache, which goes when the last of them does.
type ConnectionBox = Pin<CacheBox<Connection, Arc<Cache<Connection>>>>;

struct RustCache {
    connections: KVec<ConnectionBox>,
}

impl RustCache {
    fn bytes_sent(&self) -> u64 {
        self.connections
            .iter()
            .map(|connection| *connection.bytes_sent.lock())
            .sum()
    }
}

impl kernel::Module for RustCache {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let cache = Arc::new(Cache::new(c_str!("rust_cache_connection"))?, GFP_KERNEL)?;

        let mut connections = KVec::new();
        for id in 1..=CONNECTIONS {
            let connection = CacheBox::pin_init(cache.clone(), Connection::new(id), GFP_KERNEL)?;
            connections.push(connection, GFP_KERNEL)?;
        }
        for connection in &connections {
            *connection.bytes_sent.lock() += connection.id;
        }

        let module = Self { connections };
        if module.bytes_sent() != CONNECTIONS * (CONNECTIONS + 1) / 2 {
            return Err(EIO);
        }
        pr_info!("ok\n");
        Ok(module)
    }
}
