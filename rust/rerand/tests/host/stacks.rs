// SPDX-License-Identifier: GPL-2.0

//! The pools of stacks.

use ironheap_base::{Address, PAGE_SIZE};
use ironheap_rerand::plan::RunFlags;
use ironheap_rerand::{Mover, STACKS_PER_CPU, STACK_PAGES};

use crate::machine::{give_back, module, start, Host, STACK};

fn with_stacks() -> (&'static Host, Mover<&'static Host>) {
    let (host, mut mover) = start(4, 31, true);
    mover.add(module(1, 1, RunFlags::MOVES)).unwrap();
    (host, mover)
}

#[test]
fn a_stack_lies_between_guard_pages() {
    let (host, _) = with_stacks();
    let end = host.take_stack(1).unwrap().1.plus(8);
    let rights = |pages: usize| Some(host.access(Address(end.0 - pages * PAGE_SIZE))?.1);
    assert!((1..=STACK_PAGES).all(|page| rights(page) == Some(STACK)));
    assert_eq!((rights(0), rights(STACK_PAGES + 1)), (None, None));
}

#[test]
fn a_used_stack_moves() {
    let (host, mut mover) = with_stacks();
    let (stack, old) = host.take_stack(0).unwrap();
    let pages = host.access(old);
    give_back(stack);
    mover.move_all();
    assert_eq!(host.access(old), None);
    assert_eq!(host.access(host.take_stack(0).unwrap().1), pages);
}

#[test]
fn sleepers_keep_their_stacks_and_the_pool_is_refilled() {
    let (host, mut mover) = with_stacks();
    let sleepers = [(); STACKS_PER_CPU].map(|()| host.take_stack(0).unwrap());
    assert!(host.take_stack(0).is_none());
    let pages = sleepers.map(|(_, top)| host.access(top).unwrap());

    mover.move_all();
    assert_eq!(mover.statistics().lent_stacks, STACKS_PER_CPU);
    assert_eq!(sleepers.map(|(_, top)| host.access(top).unwrap()), pages);
    assert!(host.take_stack(0).is_some());

    let in_use = host.pages_in_use();
    sleepers.iter().for_each(|(stack, _)| give_back(stack));
    mover.work(None);
    assert!(sleepers.iter().all(|&(_, top)| host.access(top).is_none()));
    assert_eq!(host.pages_in_use(), in_use - STACKS_PER_CPU * STACK_PAGES);
}

#[test]
fn no_stack_is_unmapped_while_another_task_s_is_being_walked() {
    let (host, mut mover) = with_stacks();
    let lent = host.take_stack(0).unwrap();
    mover.move_all();
    let pooled = host.take_stack(0).unwrap();
    host.is_watched.set(true);
    give_back(lent.0);
    give_back(pooled.0);
    mover.move_all();
    assert!(host.access(lent.1).is_some() && host.access(pooled.1).is_some());

    host.is_watched.set(false);
    mover.move_all();
    assert!(host.access(lent.1).is_none() && host.access(pooled.1).is_none());
}
