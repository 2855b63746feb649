// SPDX-License-Identifier: GPL-2.0

//! Copies of interrupted contexts.

use crate::store::Interrupted;
use ironheap_ksmap::{Registers, SavedContexts, TooDeep};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const ERROR_CODE: usize = 15;
const FLAGS: usize = 18;
const AC: usize = 1 << 18;

fn context(flags: usize) -> Registers {
    let word = |index| if index == FLAGS { flags } else { index };
    Registers(std::array::from_fn(|index| AtomicUsize::new(word(index))))
}

fn words(registers: &Registers) -> [usize; 21] {
    registers.0.each_ref().map(|word| word.load(Relaxed))
}

/// What entry code does around `handler`. Says whether it found a change.
fn interrupt(
    saved: &SavedContexts<Interrupted>,
    registers: &Registers,
    handler: impl FnOnce(),
) -> bool {
    if registers.opens_gate() {
        saved.push(registers, false).unwrap();
    }
    handler();
    let changed = !saved.ignores(registers) && saved.restore(registers);
    saved.pop(registers);
    changed
}

#[test]
fn a_shut_context_may_change_in_all_but_the_gate_s_flag() {
    let (saved, registers) = (SavedContexts::default(), context(2));
    assert!(!interrupt(&saved, &registers, || registers.0[0].store(9, Relaxed)));
    assert!(interrupt(&saved, &registers, || registers.0[FLAGS]
        .store(2 | AC, Relaxed)));
    assert_eq!((words(&registers)[0], words(&registers)[FLAGS]), (9, 2));
}

#[test]
fn an_open_context_returns_as_it_was() {
    let saved = SavedContexts::default();
    for index in (0..21).filter(|&index| index != ERROR_CODE) {
        let registers = context(AC);
        assert!(interrupt(&saved, &registers, || registers.0[index].store(99, Relaxed)));
        assert_eq!(words(&registers), words(&context(AC)));
    }
}

#[test]
fn a_copy_does_not_outlast_its_interrupt() {
    let (saved, registers) = (SavedContexts::default(), context(AC));
    assert!(!interrupt(&saved, &registers, || {}));
    registers.0[FLAGS].store(0, Relaxed);
    assert!(interrupt(&saved, &registers, || registers.0[FLAGS].store(AC, Relaxed)));
}

#[test]
fn a_fixup_and_an_emulation_are_allowed() {
    let (saved, registers) = (SavedContexts::default(), context(AC));
    assert!(!interrupt(&saved, &registers, || {
        registers.0[16].store(99, Relaxed);
        saved.accept(&registers);
    }));
    saved.push(&registers, true).unwrap();
    registers.0[16].store(100, Relaxed);
    assert!(!saved.restore(&registers));
    assert_eq!(words(&registers)[16], 100);
}

#[test]
fn an_nmi_at_any_step_disturbs_nothing() {
    for nmi_flags in [0, AC] {
        let (saved, nmi) = (Rc::new(SavedContexts::default()), Rc::new(context(AC)));
        let interrupted = (0..).take_while(|&nth| {
            // An earlier NMI leaves its copy where the next push goes.
            nmi.0[FLAGS].store(AC, Relaxed);
            assert!(!interrupt(&saved, &nmi, || {}));
            nmi.0[FLAGS].store(nmi_flags, Relaxed);

            let (registers, inner, nmi) = (context(AC), saved.clone(), nmi.clone());
            let handler = move || assert!(!interrupt(&inner, &nmi, || {}));
            Interrupted::at(nth, handler, || {
                assert!(interrupt(&saved, &registers, || registers.0[3].store(99, Relaxed)));
                assert_eq!(words(&registers), words(&context(AC)));
            })
        });
        assert_eq!(interrupted.count(), 5);
    }
}

#[test]
fn nesting_has_a_limit_and_an_oops_starts_afresh() {
    let (saved, contexts) = (
        SavedContexts::<Interrupted>::default(),
        [(); 12].map(|()| context(AC)),
    );
    let pushed = contexts
        .each_ref()
        .map(|registers| saved.push(registers, false));
    assert_eq!(pushed[10..], [Ok(()), Err(TooDeep)]);
    saved.abandon();
    assert!(saved.restore(&contexts[10]) && !contexts[10].opens_gate());
}
