// SPDX-License-Identifier: GPL-2.0

//! The machine as the layer sees it, and about how long each of its services takes.

use super::mmu::{self, Mmu};
use super::system::{self, STACKS};
use super::tasks::{self, point, Event, Held, Hold, MICROSECOND};
use super::{config, has_flaw, memory, metadata, Flaw, Host};
use ironheap_base::{
    Address, Cpus, Frame, Node, PlainStore, Store, Word, WritesAnywhere, PAGE_SIZE,
};
use ironheap_temporal::{Crew, KernelTables, Machine, PageFacts, Ram, Table};
use std::cell::Cell;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering;

/// Where an interrupt saves the registers on a stack.
const SAVED_REGISTERS: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
pub enum Request {
    Ordinary,
    IfPlentiful,
}

/// Each of its writes is a point.
pub struct Observed;

// SAFETY: It passes each call on.
unsafe impl Store for Observed {
    unsafe fn store<W: Word>(cell: &W::Atomic, value: W, order: Ordering) {
        point(Event::Other, 1);
        W::store(cell, value, order)
    }

    unsafe fn compare_and_swap<W: Word>(cell: &W::Atomic, old: W, new: W) -> bool {
        point(Event::Other, 10);
        W::compare_and_swap(cell, old, new)
    }

    unsafe fn initialize<T>(place: NonNull<T>, value: T) {
        // SAFETY: The conditions are the same.
        unsafe { PlainStore::initialize(place, value) }
    }
}

// SAFETY: It does what ordinary code would.
unsafe impl WritesAnywhere for Observed {}

// SAFETY: The scheduler runs only interrupts on the CPU of a task that is pinned.
unsafe impl Cpus for Host {
    type Pin = Held;

    #[inline(always)]
    fn pin() -> Held {
        Held::new(Hold::Cpu)
    }

    fn current(_: &Held) -> usize {
        tasks::current_cpu()
    }

    fn possible() -> usize {
        config().cpus
    }

    fn local_node() -> Node {
        Node((tasks::current_cpu() * config().nodes / config().cpus) as u16)
    }
}

/// Has one CPU after another do `work`, while the rest go on. With `flaw`, the last never does.
fn on_each_cpu(flaw: Flaw, work: impl Fn(&mut mmu::Cpu)) {
    for cpu in 0..config().cpus - usize::from(has_flaw(flaw)) {
        point(Event::Flush(cpu), 100);
        tasks::await_interrupts(cpu);
        mmu::with(|mmu| work(&mut mmu.cpus[cpu]));
    }
}

fn is_harvesting() -> bool {
    system::with(|kernel| kernel.are_tables_locked)
}

// SAFETY: Each page is handed out once, zeroed. A `Flaw` breaks the rest of the contract, but no
// metadata goes back to the host, and no alias is ever dereferenced.
unsafe impl Machine for Host {
    type Request = Request;
    type Store = Observed;

    const IF_PLENTIFUL: Request = Request::IfPlentiful;

    fn new_store(order: u8, request: Request) -> Option<Address> {
        Self::new_pages(order, request).map(metadata::address_of)
    }

    unsafe fn free_store(page: Address) {
        metadata::give_back(Self::frame_at(page), 0)
    }

    fn new_pages(order: u8, request: Request) -> Option<Frame> {
        point(Event::Other, 300 << order);
        let is_refused = request == Request::IfPlentiful && system::with(|it| it.is_memory_short);
        (!is_refused).then(|| metadata::take(order))?
    }

    unsafe fn free_page(frame: Frame) {
        point(Event::Other, 100);
        metadata::give_back(frame, 0)
    }

    #[inline]
    fn address_of(frame: Frame) -> Address {
        if metadata::contains(frame) {
            // Most of it is for looking through a whole table.
            point(Event::Table(frame), if is_harvesting() { 150 } else { 5 });
            metadata::generation(frame);
        }
        metadata::address_of(frame)
    }

    fn frame_at(address: Address) -> Frame {
        Frame(metadata::offset_of(address) / PAGE_SIZE)
    }

    unsafe fn top(address: Address) -> &'static Table {
        mmu::table_at(mmu::with(|mmu| mmu.make_table(address, 2)))
    }

    fn wait_for_readers() {
        if !has_flaw(Flaw::NoGracePeriods) {
            tasks::await_grace_period()
        }
    }

    fn flush_everywhere() {
        if !(has_flaw(Flaw::NoFlushAfterHarvest) && system::is_scanner()) {
            on_each_cpu(Flaw::FlushSkipsACpu, mmu::Cpu::flush)
        }
    }

    fn load_keys_everywhere(rights: u32) {
        on_each_cpu(Flaw::KeysSkipACpu, |cpu| cpu.rights = rights)
    }

    #[inline]
    fn cond_resched() {
        tasks::cond_resched()
    }

    fn run_crew(crew: Crew, task: &(dyn Fn(usize) + Sync)) {
        let (cpus, own, is_over) = (config().cpus, tasks::current_cpu(), Cell::new(false));
        assert!((1..=cpus).contains(&crew.size));
        let member = |number| {
            if !is_over.get() {
                task(number + 1)
            }
        };
        let places = (1..crew.size).map(|number| (own + number * cpus / crew.size) % cpus);
        let run = || {
            tasks::beside(places, &member, || {
                task(0);
                is_over.set(true)
            })
        };
        match crew.is_urgent {
            true => tasks::urgently(run),
            false => run(),
        }
        if crew.is_for_scan && is_harvesting() {
            point(Event::Phase, 0)
        }
    }
}

// SAFETY: Only the windows' tables are ever freed, and a flush waits for each CPU's interrupts.
// `sift` reads no real memory, and `interrupt` waits for its tasks.
unsafe impl Ram for Host {
    type Quiet = Held;
    type Reading = ();

    fn kernel_tables() -> KernelTables {
        KernelTables {
            top: mmu::table_at(mmu::with(|mmu| mmu.top())),
            levels: config().levels,
            untracked: system::UNTRACKED..system::UNTRACKED.plus(1 << 39),
        }
    }

    fn with_tables_locked(work: &mut dyn FnMut()) {
        point(Event::Phase, 0);
        system::with(|kernel| kernel.are_tables_locked = true);
        work();
        system::with(|kernel| kernel.are_tables_locked = false);
        if has_flaw(Flaw::LinksForget) {
            Mmu::clear_software_bits(mmu::with(|mmu| mmu.top()), config().levels - 1)
        }
    }

    fn hold_interrupts() -> Held {
        Held::new(Hold::Interrupts)
    }

    fn split_mapping(address: Address) -> bool {
        point(Event::Phase, 2 * MICROSECOND);
        mmu::with(|mmu| mmu.split(address));
        Self::flush_everywhere();
        true
    }

    fn set_tracking(is_on: bool) {
        point(Event::Phase, 0);
        system::with(|kernel| kernel.tracker = is_on.then(tasks::current))
    }

    fn stop_machine(task: &(dyn Fn(usize) + Sync)) {
        let cpus = config().cpus;
        system::with(|kernel| kernel.pauses += 1);
        tasks::interrupt(cpus, &|cpu| {
            let save_or_restore = || {
                if !has_flaw(Flaw::RegistersNotSaved) {
                    mmu::exchange(cpu, STACKS.plus(cpu * PAGE_SIZE + SAVED_REGISTERS))
                }
            };
            point(Event::Stop(cpu), MICROSECOND);
            mmu::with(|mmu| mmu.cpus[cpu].is_stopped = true);
            save_or_restore();
            task(cpus);
            mmu::with(|mmu| mmu.cpus[cpu].flush());
            save_or_restore();
            mmu::with(|mmu| mmu.cpus[cpu].is_stopped = false);
            point(Event::Resume(cpu), 0);
            let worked = tasks::worked();
            system::with(|kernel| kernel.longest_stop = kernel.longest_stop.max(worked));
        })
    }

    fn online_cpus() -> usize {
        config().cpus
    }

    fn now() -> u64 {
        point(Event::Other, 10);
        tasks::now()
    }

    fn relax() {
        point(Event::Spin, 2 * MICROSECOND)
    }

    fn local_frames() -> Range<Frame> {
        point(Event::Lap, 0);
        let frames = memory::frames_of_node(&config(), Self::local_node().0.into());
        Frame(frames.start)..Frame(frames.end)
    }

    #[inline]
    unsafe fn facts(frame: Frame) -> PageFacts {
        point(Event::Look(frame), 25);
        memory::with(|memory| memory.facts(frame))
    }

    #[inline]
    fn is_cached(frame: Frame) -> bool {
        memory::with(|memory| !memory.hidden.contains(&frame))
    }

    fn begin_reading() {}

    /// A CPU reads 5 GB in a second.
    #[inline]
    unsafe fn sift(from: Address, count: usize, lowest: Address, to: *mut usize) -> usize {
        let (start, mut found) = (metadata::offset_of(from), 0);
        point(Event::Read(start, start + 8 * count), count as u64 * 8 / 5);
        if memory::is_blank(Frame(start / PAGE_SIZE)) {
            return 0;
        }
        memory::with(|memory| {
            let mut rest = start..start + 8 * count;
            while let Some((place, word)) = memory.first_word(rest.clone()) {
                rest.start = place + 1;
                if word >= lowest.0 {
                    // SAFETY: There is space for `count` words, and no more are shown.
                    unsafe { to.add(found).write(word) };
                    found += 1;
                }
            }
        });
        found
    }
}
