// SPDX-License-Identifier: GPL-2.0

//! The caches that the user wants left unprotected.

use ironheap_slab::{Policy, Reuse};

/// Their names, with commas between.
#[derive(Clone, Copy)]
pub struct Exemptions<'a>(pub &'a [u8]);

impl Exemptions<'_> {
    /// Whether `name` is one of them.
    pub fn contains(self, name: &[u8]) -> bool {
        let mut listed = self.0.split(|&byte| byte == b',');
        !name.is_empty() && listed.any(|listed| listed == name)
    }

    /// What becomes of a new cache's `policy` while the layer is on. An exempt cache is still read
    /// by the scan, so it matters for that too whether it `holds_user_data`.
    pub fn adjust(self, mut policy: Policy, name: &[u8], holds_user_data: bool) -> Policy {
        if !self.contains(name) {
            policy.reuse = Reuse::Scanned;
            policy.is_guarded = true;
        }
        policy.holds_user_data = holds_user_data;
        policy
    }
}
