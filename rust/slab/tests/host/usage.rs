// SPDX-License-Identifier: GPL-2.0

//! The statistics of each node.

use crate::machine::{boot, heap, on_cpu, Config};
use crate::support::*;
use ironheap_base::Node;
use ironheap_slab::NodeUsage;

#[test]
fn each_node_counts_its_own_slabs() {
    boot(Config {
        nodes: 2,
        ..Config::default()
    });
    let files = cache("files", 192);
    let per_slab = objects_per_slab(&files);
    on_cpu(1, || {
        alloc_many(&files, 2 * per_slab + 3);
        assert!(heap().drain(&files));
    });
    let expected = NodeUsage {
        slabs: 3,
        partial_slabs: 1,
        taken_in_partial: 3,
    };
    assert_eq!(files.usage_on(Node(1)), expected);
    assert_eq!(files.usage_on(Node(0)), NodeUsage::default());
    assert_eq!(files.usage_on(Node(2)), NodeUsage::default());
}
