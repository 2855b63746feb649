// SPDX-License-Identifier: GPL-2.0

//! The arithmetic of addresses and blocks, at its edges.

#![cfg(not(loom))]

use ironheap_base::{Address, Block, MAX_ORDER, PAGE_SIZE};

#[test]
fn a_block_is_the_smallest_that_holds_the_bytes() {
    assert_eq!([0, 1].map(Block::order_for), [Some(0); 2]);
    for order in 0..=MAX_ORDER {
        let bytes = PAGE_SIZE << order;
        assert_eq!(Block::order_for(bytes), Some(order));
        assert_eq!(
            Block::order_for(bytes + 1),
            (order < MAX_ORDER).then_some(order + 1)
        );
    }
    assert_eq!(Block::order_for(usize::MAX), None);
}

#[test]
fn wild_addresses_wrap_and_do_not_panic() {
    assert_eq!(Address(usize::MAX).plus(2), Address(1));
    assert_eq!(Address(4095).offset_from(Address(4096)), usize::MAX);
}
