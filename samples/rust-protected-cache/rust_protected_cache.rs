// SPDX-License-Identifier: GPL-2.0

//! A module that keeps a key where a stray access can neither change nor read it.
//!
//! ```sh
//! cargo xtask run --profile ksmap --module samples/rust-protected-cache -- \
//!     sh -c 'insmod /run/modules/rust_protected_cache.ko && dmesg | tail -1'
//! ```

use kernel::c_str;
use kernel::ironheap::{Hidden, ProtectedBox, ProtectedCache};
use kernel::prelude::*;
use kernel::sync::Arc;

module! {
    type: Signer,
    name: "rust_protected_cache",
    description: "Sample of Ironheap's typed protected caches",
    license: "GPL",
}

#[derive(Clone, Copy)]
struct Key {
    generation: u32,
    bytes: [u8; 32],
}

struct Signer {
    key: ProtectedBox<Key, Hidden, Arc<ProtectedCache<Key, Hidden>>>,
}

impl Signer {
    fn rotate(&mut self) {
        self.key.update(|key| {
            key.generation += 1;
            key.bytes.reverse();
        });
    }
}

impl kernel::Module for Signer {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let keys = Arc::new(ProtectedCache::new(c_str!("rust_key"))?, GFP_KERNEL)?;
        let first = Key {
            generation: 1,
            bytes: core::array::from_fn(|index| index as u8),
        };
        let mut signer = Self {
            key: ProtectedBox::new(keys.clone(), first, GFP_KERNEL)?,
        };
        signer.rotate();

        let state = if keys.is_protected() { "" } else { "not " };
        pr_info!("key {} is {state}protected\n", signer.key.get().generation);
        Ok(signer)
    }
}
