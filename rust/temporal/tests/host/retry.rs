// SPDX-License-Identifier: GPL-2.0

//! Blocks without a clean alias, on a machine whose every block has to be reclaimed first.

use ironheap_base::{Address, Block, Effort, Frame, Node};
use ironheap_temporal::{first_with_alias, Frames, NoAlias, Supply, LARGEST_SMALL_ORDER};

const BLOCKED: usize = 3;
const ALIAS: Address = Address(0x1000);

/// The frame that was found, and those that were given back.
fn search(order: u8, may_fail: bool) -> (Option<usize>, Vec<usize>) {
    let mut pages = [[0usize; 16]; BLOCKED + 1];
    let mut offered = pages.iter_mut().enumerate();
    let alloc = |effort| {
        let (frame, page) = offered.next().filter(|_| effort == Effort::Full)?;
        Some(Block {
            base: Address(page.as_mut_ptr() as usize),
            frame: Frame(frame),
            order,
            node: Node(0),
            from_reserves: false,
        })
    };
    let map = |frames: Frames, _| match frames.first().0 {
        BLOCKED => Ok(ALIAS),
        _ => Err(NoAlias::AllUsed),
    };
    let mut released = Vec::new();
    let release = |block: Block| released.push(block.frame.0);
    // SAFETY: Each page is offered once, and has space for a block.
    let supply = unsafe { Supply::new(alloc, release) };
    let found = first_with_alias(supply, Effort::Full, may_fail, map);
    assert!(found.iter().all(|block| block.base == ALIAS));
    (found.map(|block| block.frame.0), released)
}

#[test]
fn a_small_request_keeps_reclaiming() {
    assert_eq!(
        search(LARGEST_SMALL_ORDER, true),
        (Some(BLOCKED), vec![2, 1, 0])
    );
}

#[test]
fn a_large_one_gives_up_unless_it_must_not_fail() {
    let large = LARGEST_SMALL_ORDER + 1;
    assert_eq!(search(large, true), (None, vec![0]));
    assert_eq!(search(large, false), (Some(BLOCKED), vec![2, 1, 0]));
}
