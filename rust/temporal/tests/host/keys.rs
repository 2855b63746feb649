// SPDX-License-Identifier: GPL-2.0

//! How each method closes an alias, and keeps the others open.

use crate::machine::mmu::{self, Fault, PRESENT};
use crate::machine::{tasks, Config, Flaw, System, METHODS, SMALL};
use ironheap_base::{Address, PAGE_SIZE};
use ironheap_slab::Pages;
use ironheap_temporal::{Alias, Method};
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

fn fault_at(cpu: usize, address: Address) -> Option<Fault> {
    mmu::with(|mmu| mmu.translate(cpu, address, false)).err()
}

fn is_reachable(address: Address) -> bool {
    (0..SMALL.cpus).all(|cpu| fault_at(cpu, address).is_none())
}

#[test]
fn survivors_are_reachable_at_every_point_of_many_rotations() {
    for method in METHODS {
        let system = System::boot(Config { method, ..SMALL });
        let survivors = Rc::new(RefCell::new(Vec::new()));
        let watched = survivors.clone();
        tasks::observe(move |_| {
            assert!(watched.borrow().iter().all(|&it| is_reachable(it)));
            0
        });
        for order in [0, 10, 3, 4, 0, 0, 7] {
            let [survivor, dying] = [(); 2].map(|()| system.alloc_large(order));
            (survivors.borrow_mut()).extend([survivor, survivor.plus((PAGE_SIZE << order) - 1)]);
            system.free(dying);
            system.rotate(Pages::Release);
            assert!((0..SMALL.cpus).all(|cpu| fault_at(cpu, dying).is_some()));
        }
    }
}

#[test]
fn a_young_block_is_closed_by_its_key_and_an_old_one_by_unmapping() {
    for method in METHODS {
        let system = System::boot(Config { method, ..SMALL });
        let old = system.alloc_large(0);
        system.rotate(Pages::Release);
        let young = system.alloc_large(0);
        [old, young].into_iter().for_each(|it| system.free(it));
        let first_faults = Rc::new(RefCell::new([None; 2]));
        let seen = first_faults.clone();
        tasks::observe(move |_| {
            for (first, block) in seen.borrow_mut().iter_mut().zip([old, young]) {
                *first = first.or(fault_at(1, block));
            }
            0
        });
        system.rotate(Pages::Release);
        let of_young = match method {
            Method::Unmap => Fault::NotPresent,
            Method::Pku | Method::Pks => Fault::ClosedKey,
        };
        assert_eq!(first_faults.take(), [Fault::NotPresent, of_young].map(Some));
        // Its key opens again, while the CPU may have cached it.
        for _ in 0..3 {
            system.rotate(Pages::Release);
            assert_eq!(fault_at(1, young), Some(Fault::NotPresent));
        }
    }
}

/// Whether a block is reachable wherever its mapper stalls during a rotation.
fn may_stall_anywhere(method: Method, flaw: Option<Flaw>) -> bool {
    (0..40).all(|stall_at| {
        let system = System::boot(Config {
            method,
            flaw,
            ..SMALL
        });
        system.alloc_large(3);
        tasks::stall(0, stall_at);
        let rotate = |_| system.rotate(Pages::Keep);
        let block = tasks::beside([1], &rotate, || system.alloc_large(3));
        (0..3).all(|_| {
            let was_reachable = is_reachable(block);
            system.rotate(Pages::Keep);
            was_reachable
        })
    })
}

#[test]
fn a_mapper_may_stall_anywhere_while_the_key_changes() {
    assert!(METHODS.into_iter().all(|it| may_stall_anywhere(it, None)));
}

#[test]
fn a_rotation_that_does_not_wait_for_mappers_is_caught() {
    assert!(!may_stall_anywhere(Method::Pks, Some(Flaw::NoGracePeriods)));
}

/// As `set_memory_np()` and `set_memory_p()` do.
fn toggle_presence(page: Address) {
    mmu::with(|mmu| {
        mmu.end_of(page).entry.fetch_xor(PRESENT, Relaxed);
        mmu.cpus.iter_mut().for_each(mmu::Cpu::flush);
    })
}

#[test]
fn a_page_that_its_owner_hides_during_a_rotation_is_reachable_afterwards() {
    for method in METHODS {
        let system = System::boot(Config { method, ..SMALL });
        let page = system.alloc_large(2).plus(PAGE_SIZE);
        toggle_presence(page);
        system.rotate(Pages::Keep);
        system.scan(Pages::Keep);
        assert_eq!(system.alias(page), Alias::Live);
        toggle_presence(page);
        assert!(is_reachable(page), "{method:?}");
    }
}

#[test]
fn a_block_that_dies_with_a_hidden_page_is_cleaned_without_its_neighbour() {
    for method in METHODS {
        let system = System::boot(Config { method, ..SMALL });
        let [dying, neighbour] = [(); 2].map(|()| system.alloc_large(2));
        system.free(dying);
        toggle_presence(dying.plus(PAGE_SIZE));
        system.scan(Pages::Release);
        assert_eq!(system.alias(dying.plus(PAGE_SIZE)), Alias::Clean);
        assert!(is_reachable(neighbour));
    }
}
