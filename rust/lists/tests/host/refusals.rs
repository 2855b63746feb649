// SPDX-License-Identifier: GPL-2.0

//! Each test overwrites a link or misuses one, and checks the refusal and that nothing changed.

use crate::machine::Machine;
use ironheap_base::{Address, PAGE_SIZE};
use ironheap_lists::{End, Fault, Link, LockedEntry, RcuHead, Refusal, Reservation};

const LEN: usize = 20;
/// An entry that has a reservation and is on no list.
const SPARE: usize = 2 * LEN;
const RESERVATIONS: [Reservation; 3] = [Reservation::Once, Reservation::Reusable, Reservation::Rcu];

/// Two lists of [`LEN`] entries, and an empty one.
fn machine(reservation: Reservation) -> Machine {
    let machine = Machine::new(3, SPARE + 2);
    machine.fill(0, 0..LEN, reservation);
    machine.fill(1, LEN..SPARE, reservation);
    machine.reserve(SPARE, reservation);
    machine
}

fn assert_intact(machine: &Machine) {
    assert_eq!(machine.walk(0, End::Back), Vec::from_iter(0..LEN));
    assert_eq!(machine.walk(1, End::Back), Vec::from_iter(LEN..SPARE));
    machine.finish();
}

fn refused(fault: Fault, link: &Link) -> Option<Refusal> {
    let link = Address(link.address());
    Some(Refusal { fault, link })
}

/// What each operation says to `entry`, which list 0 holds, while its word is `word`.
fn uses_of_entry(machine: &Machine, entry: usize, word: usize) -> Vec<Option<Refusal>> {
    let (list, other) = (machine.list(0), machine.list(1));
    let (link, spare) = (&machine.entries[entry], &machine.entries[SPARE]);
    let reaching_it = || match entry.checked_sub(1) {
        Some(before) => list.neighbour(&machine.entries[before], End::Back),
        None => list.peek(End::Front),
    };
    let real = link.word();
    link.set_word(word);
    assert!(list.quick_remove(link).is_none() && other.quick_push(link, End::Back).is_none());
    assert!(list.quick_neighbour(link, End::Back).is_none());
    assert!(machine
        .pool
        .quick_reserve(link, Reservation::Once)
        .is_none());
    assert!(entry > 0 || list.quick_peek(End::Front).is_none());
    let refusals = vec![
        list.remove(link).err(),
        // SAFETY: One thread uses the machine.
        unsafe { machine.pool.unlink(LockedEntry::new(link)) }.err(),
        list.replace(link, spare).err(),
        list.insert(spare, link, End::Front).err(),
        list.neighbour(link, End::Back).err(),
        list.transfer(link, &other, End::Back).err(),
        list.swap(link, &other, &machine.entries[LEN]).err(),
        other.push(link, End::Back).err(),
        machine.pool.reserve(link, Reservation::Once, ()).err(),
        machine.pool.release(link).err(),
        reaching_it().err(),
    ];
    assert_eq!(link.word(), word);
    link.set_word(real);
    refusals
}

/// What each operation says to the head of list 0 while its word is `word`.
fn uses_of_head(machine: &Machine, word: usize) -> Vec<Option<Refusal>> {
    let (list, head) = (machine.list(0), &machine.heads[0]);
    let real = head.word();
    head.set_word(word);
    assert!(list
        .quick_push(&machine.entries[SPARE], End::Back)
        .is_none());
    assert!(
        list.quick_remove(&machine.entries[0]).is_none() && list.quick_peek(End::Back).is_none()
    );
    assert!(machine.list(2).quick_splice(&list).is_none());
    let refusals = vec![
        list.push(&machine.entries[SPARE], End::Back).err(),
        list.remove(&machine.entries[8]).err(),
        list.peek(End::Back).err(),
        list.count().err(),
        list.is_singular().err(),
        list.clear(|_| {}).err(),
        list.splice(&machine.list(1), End::Back).err(),
        machine.list(2).splice(&list, End::Back).err(),
    ];
    assert_eq!(head.word(), word);
    head.set_word(real);
    refusals
}

#[test]
fn bad_references_in_an_entry() {
    #[repr(align(64))]
    struct Imitation([usize; 8]);

    for (reservation, entry) in RESERVATIONS
        .into_iter()
        .flat_map(|reservation| [0, 8, LEN - 1].map(|at| (reservation, at)))
    {
        let machine = machine(reservation);
        let link = &machine.entries[entry];
        let imitation = Imitation([link.address(); 8]);
        let past_the_last = machine.entries[LEN - 1].word() + 8;
        for (word, fault) in [
            (0, Fault::Zeroed),
            (imitation.0.as_ptr() as usize, Fault::Forged),
            (usize::MAX - 7, Fault::Forged),
            (link.word() + 4, Fault::Forged),
            (machine.entries[SPARE].word(), Fault::Forged),
            (machine.entries[3].word(), Fault::Borrowed),
            (machine.entries[LEN].word(), Fault::Borrowed),
            (past_the_last, Fault::Stale),
        ] {
            for refusal in uses_of_entry(&machine, entry, word) {
                assert_eq!(
                    refusal,
                    refused(fault, link),
                    "{reservation:?} {entry} {word:#x}"
                );
            }
        }
        assert_intact(&machine);
    }
}

#[test]
fn bad_references_in_a_head() {
    for reservation in RESERVATIONS {
        let machine = machine(reservation);
        let head = &machine.heads[0];
        for (word, fault) in [
            (0, Fault::Zeroed),
            (machine.entries[0].address(), Fault::Forged),
            (head.word() + 8, Fault::Forged),
            (machine.heads[2].word(), Fault::Forged),
            (machine.heads[1].word(), Fault::Borrowed),
        ] {
            let mut refusals = uses_of_head(&machine, word);
            head.set_word(word);
            // SAFETY: No grace period ends meanwhile.
            refusals.push(unsafe { machine.pool.rcu_first(RcuHead::new(head)) }.err());
            head.set_word(machine.entries[0].word());
            for refusal in refusals {
                assert_eq!(refusal, refused(fault, head), "{reservation:?} {word:#x}");
            }
        }
        assert_intact(&machine);
    }
}

/// That includes list IDs, page headers, the pool's own state, and memory that it does not have.
#[test]
fn no_other_word_near_the_magazines_passes() {
    let machine = machine(Reservation::Reusable);
    let (entry, head) = (machine.entries[0].word(), machine.heads[0].word());
    let page = head / PAGE_SIZE * PAGE_SIZE;
    for word in (page - 3 * PAGE_SIZE..page + 4 * PAGE_SIZE).step_by(4) {
        assert!(word == entry || !uses_of_entry(&machine, 0, word).contains(&None));
        assert!(word == head || !uses_of_head(&machine, word).contains(&None));
    }
    assert_intact(&machine);
}

#[test]
fn a_reference_into_a_retired_magazine_is_stale() {
    let machine = machine(Reservation::Rcu);
    let (list, entries, head) = (machine.list(0), &machine.entries, &machine.heads[0]);
    let (old_slot, old_first) = (entries[2].word(), head.word());
    list.insert(&entries[SPARE], &entries[2], End::Back)
        .unwrap();
    list.remove(&entries[SPARE]).unwrap();
    machine.reserve(SPARE, Reservation::Rcu);
    assert_eq!(machine.pool.usage().retired, 1);

    for refusal in uses_of_entry(&machine, 2, old_slot) {
        assert_eq!(refusal, refused(Fault::Stale, &entries[2]));
    }
    for refusal in uses_of_head(&machine, old_first) {
        assert_eq!(refusal, refused(Fault::Stale, head));
    }
    let real = head.word();
    head.set_word(old_first);
    // SAFETY: No grace period ends meanwhile.
    let first = unsafe { machine.pool.rcu_first(RcuHead::new(head)) };
    assert_eq!(first.err(), refused(Fault::Stale, head));
    head.set_word(real);
    assert_intact(&machine);
}

#[test]
fn a_reference_into_a_released_page_is_forged() {
    let machine = Machine::new(1, 6000);
    machine.fill(0, 0..6000, Reservation::Once);
    let words: Vec<_> = machine.entries.iter().map(Link::word).collect();
    machine.finish();
    let faults = words
        .into_iter()
        .zip(machine.entries.iter())
        .map(|(word, entry)| {
            entry.set_word(word);
            // SAFETY: One thread uses the machine.
            unsafe { machine.pool.unlink(LockedEntry::new(entry)) }
                .unwrap_err()
                .fault
        });
    let (stale, rest): (Vec<_>, Vec<_>) = faults.partition(|&fault| fault == Fault::Stale);
    assert!(rest.len() > stale.len() && rest.iter().all(|&fault| fault == Fault::Forged));
}

#[test]
fn a_reused_magazine_does_not_pass_for_one_of_its_old_list() {
    let machine = machine(Reservation::Reusable);
    let (list, entries) = (machine.list(0), &machine.entries);
    let magazine = entries[18].word() / 64;
    list.remove(&entries[18]).unwrap();
    list.remove(&entries[19]).unwrap();
    machine.fill(2, [SPARE], Reservation::Reusable);
    assert_eq!(entries[SPARE].word() / 64, magazine);

    let removed = list.remove(&entries[SPARE]);
    assert_eq!(removed.err(), refused(Fault::WrongList, &entries[SPARE]));
    machine.finish();
}

#[test]
fn misuse() {
    for reservation in RESERVATIONS {
        let machine = machine(reservation);
        let (list, other, empty) = (machine.list(0), machine.list(1), machine.list(2));
        let [listed, spare, bare] = [8, SPARE, SPARE + 1].map(|entry| &machine.entries[entry]);
        let check = |result: Result<(), Refusal>, fault, link| {
            assert_eq!(result.err(), refused(fault, link), "{reservation:?}")
        };
        check(list.push(listed, End::Back), Fault::DoubleAdd, listed);
        check(empty.push(listed, End::Back), Fault::DoubleAdd, listed);
        check(
            list.replace(&machine.entries[0], listed),
            Fault::DoubleAdd,
            listed,
        );
        check(list.remove(spare), Fault::DoubleDelete, spare);
        check(empty.remove(bare), Fault::DoubleDelete, bare);
        check(other.remove(listed), Fault::WrongList, listed);
        check(empty.remove(listed), Fault::WrongList, listed);
        check(list.insert(spare, bare, End::Back), Fault::NotListed, bare);
        check(machine.pool.release(listed), Fault::StillListed, listed);
        check(list.push(bare, End::Back), Fault::NoReservation, bare);
        for wrong in RESERVATIONS
            .into_iter()
            .filter(|&wrong| wrong != reservation)
        {
            machine.reserve(SPARE + 1, wrong);
            check(list.push(bare, End::Back), Fault::WrongReservation, bare);
        }
        assert!(list.splice(&list, End::Back).is_err());
        let backwards = list.transfer_range(listed, &machine.entries[2], &other);
        match reservation {
            Reservation::Reusable => check(backwards, Fault::WrongList, &machine.entries[2]),
            _ => check(backwards, Fault::WrongReservation, listed),
        }
        assert_intact(&machine);
    }
}

#[test]
fn a_damaged_entry_is_not_written_when_its_neighbours_move() {
    let machine = machine(Reservation::Once);
    let (list, entries) = (machine.list(0), &machine.entries);
    entries[4].set_word(0x4141);
    list.insert(&entries[SPARE], &entries[1], End::Back)
        .unwrap();
    assert_eq!(entries[4].word(), 0x4141);

    let mut reported = None;
    list.clear(|damaged| reported = Some(damaged)).unwrap();
    assert_eq!(
        (reported, entries[4].word()),
        (refused(Fault::Forged, &entries[4]), 0x4141)
    );
    entries[4].init();
    machine.finish();
}

#[test]
fn a_forged_reservation_is_refused_once_the_magazines_run_out() {
    let machine = Machine::new(1, 1);
    let entry = &machine.entries[0];
    entry.set_word(entry.address() + Reservation::Once as usize);
    let pushed = machine.list(0).push(entry, End::Back);
    assert_eq!(pushed.err(), refused(Fault::NoReservation, entry));
    entry.init();
    machine.finish();
}
