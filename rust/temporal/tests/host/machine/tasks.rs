// SPDX-License-Identifier: GPL-2.0

//! Tasks on CPUs, in simulated time.
//!
//! Each is a coroutine, and the one that is furthest behind runs next, so a run can be repeated.
//! Time passes only at *points*, which are the calls that the crates make to the machine. An
//! *observer* sees each point before it has its effect, and can hold the task up there.

use generator::{Gn, LocalGenerator, Scope};
use ironheap_base::Frame;
use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::marker::PhantomData;
use std::rc::Rc;
use std::{mem, ptr};

/// Times are in nanoseconds.
pub const MICROSECOND: u64 = 1000;
pub const MILLISECOND: u64 = 1000 * MICROSECOND;

/// About how far a task gets ahead of the others.
const TURN: u64 = 20 * MICROSECOND;
const STACK_WORDS: usize = 32 << 10;

/// The test itself, which needs no coroutine.
const TEST: usize = 0;

/// What a task is about to do at a point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// Begin or end a part of a harvest, or turn tracking on or off.
    Phase,
    /// Use a page table.
    Table(Frame),
    /// Look for pending pages.
    Lap,
    /// Ask what a page is.
    Look(Frame),
    /// Read the physical addresses from one to the other.
    Read(usize, usize),
    Flush(usize),
    Stop(usize),
    /// Go back to the task that a pause has interrupted.
    Resume(usize),
    /// Wait for another CPU.
    Spin,
    Other,
}

/// Of the tasks that want a CPU, the first kind gets it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Interrupt,
    Urgent,
    Ordinary,
}

type Coroutine = LocalGenerator<'static, (), ()>;
type Observer = Box<dyn FnMut(Event) -> u64>;

/// What belongs to the task that is running.
#[derive(Clone, Copy)]
struct Context {
    id: usize,
    scope: *mut Scope<'static, 'static, (), ()>,
    cpu: usize,
    rank: Rank,
    /// How often it is pinned, and how many of those also keep interrupts off or hold a lock.
    pins: [u32; 3],
    /// How often it has become pinned.
    sections: u64,
    /// The time that it has worked for, with the tasks that it has started.
    work: u64,
    work_at_last_chance: u64,
}

const FIRST_CONTEXT: Context = Context {
    id: TEST,
    scope: ptr::null_mut(),
    cpu: 0,
    rank: Rank::Ordinary,
    pins: [0; 3],
    sections: 0,
    work: 0,
    work_at_last_chance: 0,
};

/// What every point uses.
struct Running {
    context: Context,
    now: u64,
    turn_ends: u64,
    is_observed: bool,
    longest_unbroken: u64,
}

const FIRST_RUNNING: Running = Running {
    context: FIRST_CONTEXT,
    now: 0,
    turn_ends: TURN,
    is_observed: false,
    longest_unbroken: 0,
};

#[derive(Clone, Copy, Default)]
struct Cpu {
    free_at: u64,
    /// The task that has stopped there while it was pinned, and its section.
    holder: Option<(usize, u64)>,
    has_interrupts_off: bool,
    interrupt: Option<usize>,
    /// When one of those two goes on.
    held_until: u64,
}

struct Task {
    cpu: usize,
    coroutine: Option<Coroutine>,
}

#[derive(Default)]
struct Scheduler {
    cpus: Vec<Cpu>,
    tasks: Vec<Task>,
    ended: Vec<usize>,
    /// By time, by rank, and then in the order of arrival.
    queue: BinaryHeap<Reverse<(u64, Rank, u64, usize)>>,
    arrivals: u64,
    /// Coroutines that have ended, for the sake of their stacks.
    spares: Vec<Coroutine>,
}

thread_local! {
    static RUNNING: RefCell<Running> = const { RefCell::new(FIRST_RUNNING) };
    static SCHEDULER: RefCell<Scheduler> = RefCell::default();
    static OBSERVER: Cell<Option<Observer>> = const { Cell::new(None) };
}

#[inline(always)]
fn running<R>(work: impl FnOnce(&mut Running) -> R) -> R {
    RUNNING.with_borrow_mut(work)
}

/// Leaves only the test, on the first of so many `cpus`.
pub(super) fn reset(cpus: usize) {
    RUNNING.set(FIRST_RUNNING);
    OBSERVER.set(None);
    SCHEDULER.with_borrow_mut(|scheduler| {
        // They were cut short by a panic, and what they borrow has gone.
        let unfinished = scheduler.tasks.drain(..).filter_map(|it| it.coroutine);
        unfinished.for_each(mem::forget);
        *scheduler = Scheduler {
            cpus: vec![Cpu::default(); cpus],
            tasks: vec![Task {
                cpu: 0,
                coroutine: None,
            }],
            spares: mem::take(&mut scheduler.spares),
            ..Scheduler::default()
        };
    })
}

impl Scheduler {
    fn enqueue(&mut self, id: usize, rank: Rank, time: u64) {
        self.arrivals += 1;
        self.queue.push(Reverse((time, rank, self.arrivals, id)));
    }

    fn next(&mut self) -> (usize, u64) {
        loop {
            let Reverse((time, rank, arrival, id)) = self.queue.pop().unwrap();
            let cpu = &self.cpus[self.tasks[id].cpu];
            let may_run = match cpu.interrupt {
                Some(interrupt) => interrupt == id,
                None if rank == Rank::Interrupt => !cpu.has_interrupts_off,
                None => cpu.holder.map_or(true, |(holder, _)| holder == id),
            };
            let later = match may_run {
                true if time >= cpu.free_at => return (id, time),
                true => cpu.free_at,
                false => cpu.held_until.max(time) + MICROSECOND,
            };
            self.queue.push(Reverse((later, rank, arrival, id)));
        }
    }

    /// Notes the state in which a task leaves its CPU, until it goes on or for good.
    fn leave(&mut self, context: &Context, now: u64, goes_on_at: Option<u64>) {
        let cpu = &mut self.cpus[context.cpu];
        cpu.free_at = now;
        if context.rank == Rank::Interrupt {
            cpu.interrupt = goes_on_at.map(|_| context.id);
        } else {
            cpu.holder = (context.pins[0] != 0).then_some((context.id, context.sections));
            cpu.has_interrupts_off = context.pins[1] != 0;
        }
        cpu.held_until = goes_on_at.unwrap_or(now);
        match goes_on_at {
            Some(time) => self.enqueue(context.id, context.rank, time),
            None => self.ended.push(context.id),
        }
    }
}

/// Lets others run for at least so long.
#[inline(never)]
fn switch(delay: u64) {
    let (context, now) = running(|it| (it.context, it.now));
    SCHEDULER.with_borrow_mut(|it| it.leave(&context, now, Some(now + delay)));
    // SAFETY: It is null, or lies further up this coroutine's stack.
    match unsafe { context.scope.as_mut() } {
        Some(scope) => scope.yield_with(()),
        None => run_others(),
    }
    running(|it| it.context = context);
}

fn run_others() {
    loop {
        let (id, time) = SCHEDULER.with_borrow_mut(Scheduler::next);
        running(|it| (it.now, it.turn_ends) = (time, time + TURN));
        if id == TEST {
            return;
        }
        let taken = SCHEDULER.with_borrow_mut(|it| it.tasks[id].coroutine.take());
        let mut coroutine = taken.unwrap();
        coroutine.resume();
        SCHEDULER.with_borrow_mut(|it| match coroutine.is_done() {
            true => it.spares.push(coroutine),
            false => it.tasks[id].coroutine = Some(coroutine),
        })
    }
}

fn spawn(cpu: usize, rank: Rank, work: Box<dyn FnOnce()>) {
    SCHEDULER.with_borrow_mut(|scheduler| {
        let id = scheduler.ended.pop().unwrap_or(scheduler.tasks.len());
        let body = move |mut scope: Scope<'_, '_, (), ()>| {
            let context = Context {
                id,
                scope: ptr::from_mut(&mut scope).cast(),
                cpu,
                rank,
                ..FIRST_CONTEXT
            };
            running(|it| it.context = context);
            work();
            let (context, now) = running(|it| (it.context, it.now));
            SCHEDULER.with_borrow_mut(|it| it.leave(&context, now, None));
        };
        let coroutine = match scheduler.spares.pop() {
            Some(mut spare) => {
                spare.scoped_init(body);
                spare
            }
            None => Gn::new_scoped_opt_local(STACK_WORDS, body),
        };
        let task = Task {
            cpu,
            coroutine: Some(coroutine),
        };
        match scheduler.tasks.get_mut(id) {
            Some(place) => *place = task,
            None => scheduler.tasks.push(task),
        }
        scheduler.enqueue(id, rank, now());
    })
}

fn fork<R>(
    cpus: impl IntoIterator<Item = usize>,
    rank: Rank,
    work: &dyn Fn(usize),
    meanwhile: impl FnOnce() -> R,
) -> R {
    // SAFETY: Each task has ended before this returns, or never runs again after a panic.
    let work = unsafe { mem::transmute::<&dyn Fn(usize), &'static dyn Fn(usize)>(work) };
    let total = Rc::new(Cell::new(0));
    for (number, cpu) in cpus.into_iter().enumerate() {
        let total = total.clone();
        let task = move || {
            work(number);
            total.set(total.get() + worked());
            if rank != Rank::Interrupt {
                cond_resched();
            }
        };
        spawn(cpu, rank, Box::new(task));
    }
    let result = meanwhile();
    wait_until(|| Rc::strong_count(&total) == 1);
    running(|it| {
        it.context.work += total.get();
        it.context.work_at_last_chance = it.context.work;
    });
    result
}

/// Starts a task on each of `cpus` that calls `work` with its number, does something else
/// `meanwhile`, and waits for them.
pub fn beside<R>(
    cpus: impl IntoIterator<Item = usize>,
    work: &dyn Fn(usize),
    meanwhile: impl FnOnce() -> R,
) -> R {
    fork(cpus, running(|it| it.context.rank), work, meanwhile)
}

/// Has `work`, and the tasks that it starts, run before ordinary tasks.
pub(super) fn urgently(work: impl FnOnce()) {
    let before = running(|it| mem::replace(&mut it.context.rank, Rank::Urgent));
    work();
    running(|it| it.context.rank = before)
}

/// Has each of `cpus` call `work` as soon as its interrupts are on, and waits for them.
pub(super) fn interrupt(cpus: usize, work: &dyn Fn(usize)) {
    fork(0..cpus, Rank::Interrupt, work, || ())
}

/// From now on `observer` says at each point for how long the task is held up.
pub fn observe(observer: impl FnMut(Event) -> u64 + 'static) {
    OBSERVER.set(Some(Box::new(observer)));
    running(|it| it.is_observed = true);
}

/// Has the task on `cpu` stall for long, after passing so many `points`.
pub fn stall(cpu: usize, points: usize) {
    let mut passed = 0..;
    observe(
        move |_| match current_cpu() == cpu && passed.next() == Some(points) {
            true => MILLISECOND,
            false => 0,
        },
    )
}

pub fn stop_observing() {
    running(|it| it.is_observed = false);
}

/// The task is about to do something that takes so long.
#[inline(always)]
pub fn point(event: Event, time: u64) {
    let has_more_to_do = running(|it| {
        it.now += time;
        it.context.work += time;
        it.is_observed || it.now >= it.turn_ends
    });
    if has_more_to_do {
        consider_switch(event)
    }
}

#[inline(never)]
fn consider_switch(event: Event) {
    let (pins, is_observed) = running(|it| (it.context.pins, it.is_observed));
    if pins[Hold::Lock as usize] != 0 || std::thread::panicking() {
        return;
    }
    // An observer's own calls are no points.
    let delay = match is_observed.then(|| OBSERVER.take()) {
        Some(Some(mut observer)) => {
            let delay = observer(event);
            OBSERVER.set(Some(observer));
            delay
        }
        Some(None) => return,
        None => 0,
    };
    if delay != 0 || running(|it| it.now >= it.turn_ends) && pins[0] == 0 {
        switch(delay)
    }
}

/// The task could sleep here.
#[inline]
pub fn cond_resched() {
    running(|it| {
        let context = &mut it.context;
        let may_sleep = context.pins[0] == 0 && context.rank != Rank::Interrupt;
        assert!(may_sleep, "a sleep in a task that is pinned");
        let unbroken = context.work - mem::replace(&mut context.work_at_last_chance, context.work);
        it.longest_unbroken = it.longest_unbroken.max(unbroken);
    });
    point(Event::Other, 2)
}

pub fn sleep(time: u64) {
    cond_resched();
    switch(time)
}

pub fn wait_until(is_over: impl Fn() -> bool) {
    cond_resched();
    let mut time = MICROSECOND;
    while !is_over() {
        switch(time);
        time = (2 * time).min(TURN);
    }
}

/// Returns at a moment when `cpu` can take an interrupt.
pub(super) fn await_interrupts(cpu: usize) {
    let state = || SCHEDULER.with_borrow(|it| it.cpus[cpu]);
    wait_until(|| {
        cpu == current_cpu() || !state().has_interrupts_off && state().interrupt.is_none()
    })
}

pub(super) fn await_grace_period() {
    cond_resched();
    let (own, cpus) = (current_cpu(), SCHEDULER.with_borrow(|it| it.cpus.clone()));
    for (cpu, then) in cpus.iter().enumerate().filter(|&(cpu, _)| cpu != own) {
        wait_until(|| {
            let now = SCHEDULER.with_borrow(|it| it.cpus[cpu]);
            (then.holder.is_none() || now.holder != then.holder)
                && (then.interrupt.is_none() || now.interrupt != then.interrupt)
        })
    }
}

#[inline]
pub fn now() -> u64 {
    running(|it| it.now)
}

pub(super) fn current() -> usize {
    running(|it| it.context.id)
}

#[inline]
pub fn current_cpu() -> usize {
    running(|it| it.context.cpu)
}

/// For how long this task has worked, with those that it has started and waited for.
pub fn worked() -> u64 {
    running(|it| it.context.work)
}

/// The most that any task has worked between two chances to sleep, since the last call.
pub fn take_longest_unbroken() -> u64 {
    running(|it| mem::take(&mut it.longest_unbroken))
}

/// Each also does what those before it do.
#[derive(Clone, Copy)]
pub(super) enum Hold {
    Cpu,
    Interrupts,
    Lock,
}

pub struct Held(Hold, PhantomData<*const ()>);

impl Held {
    #[inline(always)]
    pub(super) fn new(hold: Hold) -> Self {
        point(Event::Other, 5);
        running(|Running { context, .. }| {
            context.sections += u64::from(context.pins[0] == 0);
            (context.pins[..=hold as usize].iter_mut()).for_each(|count| *count += 1);
        });
        Self(hold, PhantomData)
    }

    /// Undoes one that has been forgotten.
    #[inline(always)]
    pub(super) fn release(hold: Hold) {
        running(|it| {
            let counts = it.context.pins[..=hold as usize].iter_mut();
            // After a panic, the context can be that of another task.
            counts.for_each(|count| *count = count.saturating_sub(1))
        })
    }
}

impl Drop for Held {
    #[inline(always)]
    fn drop(&mut self) {
        Self::release(self.0)
    }
}
