// SPDX-License-Identifier: GPL-2.0

//! The slots of one cache that one CPU has at hand. `T` is the ownership of a slot.

use super::meta::Meta;
use core::mem::{offset_of, size_of};
use core::ptr::{self, NonNull};
use core::slice;
use core::sync::atomic::{compiler_fence, Ordering};
use ironheap_base::{Cell, Node, Store};

/// With the 8 bytes that an arena aligns to, this keeps neighbours off the sheaf's cache lines.
type Padding = [u64; 7];

/// Two stacks of slots. The local ones are on `node` and not from the reserves, and are handed out
/// again. The remote ones are on their way to other nodes.
///
/// # Invariants
///
/// - Space for `local.capacity` and then `remote.capacity` slots follows it. The first `len` of
///   each stack are initialised.
/// - The stacks change only through an [`OpenSheaf`] or a [`Top`].
#[repr(C)]
pub(crate) struct Sheaf<T, S> {
    _padding: Padding,
    /// The node whose arena holds the sheaf.
    pub(super) arena: Node,
    open: Cell<u8, S>,
    node: Cell<u16, S>,
    /// The number of the shard whose slots it takes without a second look.
    shard: Cell<u16, S>,
    /// The tick in which it last sent its slots home. Until that ends, it takes any shard's.
    emptied_at: Cell<u16, S>,
    local: Fill<S>,
    remote: Fill<S>,
    slots: [T; 0],
}

struct Fill<S> {
    len: Cell<u32, S>,
    capacity: u32,
}

impl<T, S: Store> Sheaf<T, S> {
    /// The metadata that a sheaf with these capacities takes.
    pub(super) fn metadata_bytes(local: u32, remote: u32) -> usize {
        size_of::<Self>() + (local + remote) as usize * size_of::<T>() + size_of::<Padding>()
    }

    /// Makes an empty sheaf at `place`.
    ///
    /// # Safety
    ///
    /// `place` is unused, aligned memory of `S` with [`Sheaf::metadata_bytes`].
    pub(super) unsafe fn place(place: NonNull<u8>, local: u32, remote: u32, node: Node) {
        // SAFETY: The cells go straight to `place`, which is unused and large enough.
        unsafe {
            let fill = |capacity| Fill {
                len: Cell::for_store(0),
                capacity,
            };
            let sheaf = Self {
                _padding: Padding::default(),
                arena: node,
                open: Cell::for_store(0),
                node: Cell::for_store(node.0),
                shard: Cell::for_store(node.0),
                emptied_at: Cell::for_store(0),
                local: fill(local),
                remote: fill(remote),
                slots: [],
            };
            Meta::new::<S>(place, sheaf);
        }
    }

    /// Whether it takes a slot of `shard` as it is.
    #[inline(always)]
    pub(super) fn takes(&self, shard: u16, tick: impl FnOnce() -> u16) -> bool {
        self.shard.get() == shard || self.emptied_at.get() == tick()
    }

    /// How many slots it held a moment ago.
    pub(crate) fn len(&self) -> usize {
        self.local.len.get() as usize + self.remote.len.get() as usize
    }
}

/// The local stack of a sheaf that is not open, for one change that no interrupt can split.
pub(super) struct Top<'a, T, S> {
    pub(super) len: &'a Cell<u32, S>,
    pub(super) capacity: u32,
    pub(super) bottom: NonNull<T>,
    pub(super) node: Node,
}

impl<'a, T: 'a, S: Store> Meta<'a, Sheaf<T, S>> {
    /// Nothing, if the interrupted code has the sheaf open.
    #[inline(always)]
    pub(super) fn top(self) -> Option<Top<'a, T, S>> {
        let sheaf = self.into_ref();
        (sheaf.open.get() == 0).then(|| Top {
            len: &sheaf.local.len,
            capacity: sheaf.local.capacity,
            // SAFETY: The space for the local stack follows the sheaf, in the same chunk.
            bottom: unsafe { self.offset(offset_of!(Sheaf<T, S>, slots) as isize) }.cast(),
            node: Node(sheaf.node.get()),
        })
    }
}

/// The right to use a sheaf.
///
/// # Invariants
///
/// The sheaf is marked open, and no other `OpenSheaf` for it exists.
pub(crate) struct OpenSheaf<'a, T, S: Store>(Meta<'a, Sheaf<T, S>>);

impl<'a, T, S: Store> OpenSheaf<'a, T, S> {
    /// Opens `sheaf`, unless this is an interrupt of code that has it open.
    ///
    /// No locked instruction is needed: an interrupt between the test and the mark has closed the
    /// sheaf again by the time it returns, and nothing else is read before the mark.
    ///
    /// # Safety
    ///
    /// While the result exists, only this task and its interrupts try to open the sheaf.
    #[inline(always)]
    pub(super) unsafe fn new(sheaf: Meta<'a, Sheaf<T, S>>) -> Option<Self> {
        if sheaf.open.get() != 0 {
            return None;
        }
        sheaf.open.set(1);
        compiler_fence(Ordering::SeqCst);
        Some(Self(sheaf))
    }

    /// The node of the local slots.
    #[inline(always)]
    pub(crate) fn node(&self) -> Node {
        Node(self.0.node.get())
    }

    /// Names the node of the local slots, after the stack was empty.
    pub(crate) fn set_node(&mut self, node: Node) {
        self.0.node.set(node.0);
    }

    /// [`Sheaf::takes`]
    #[inline(always)]
    pub(crate) fn takes(&self, shard: u16, tick: impl FnOnce() -> u16) -> bool {
        self.0.takes(shard, tick)
    }

    /// [`OpenSheaf::takes`] for a batch of slots.
    #[inline(always)]
    pub(crate) fn taken_shards(&self, tick: u16) -> impl Fn(u16) -> bool {
        let (own, takes_any) = (self.0.shard.get(), self.0.emptied_at.get() == tick);
        move |shard| shard == own || takes_any
    }

    pub(crate) fn set_shard(&mut self, shard: u16) {
        self.0.shard.set(shard);
    }

    pub(crate) fn set_emptied_at(&mut self, tick: u16) {
        self.0.emptied_at.set(tick);
    }

    #[inline(always)]
    pub(crate) fn local(&mut self) -> Stack<'_, T, S> {
        // SAFETY: The local stack comes first, and `self` is borrowed exclusively.
        unsafe { self.stack(&self.0.local, 0) }
    }

    #[inline(always)]
    pub(crate) fn remote(&mut self) -> Stack<'_, T, S> {
        // SAFETY: The remote stack follows the local one, and `self` is borrowed exclusively.
        unsafe { self.stack(&self.0.remote, self.0.local.capacity) }
    }

    /// # Safety
    ///
    /// The stack of `fill` begins at slot number `first`, and has no other [`Stack`].
    #[inline(always)]
    unsafe fn stack<'b>(&'b self, fill: &'b Fill<S>, first: u32) -> Stack<'b, T, S> {
        let offset = offset_of!(Sheaf<T, S>, slots) + first as usize * size_of::<T>();
        Stack {
            fill,
            len: fill.len.get() as usize,
            // SAFETY: The space for both stacks follows the sheaf, in the same chunk.
            bottom: unsafe { self.0.offset(offset as isize) }.cast(),
        }
    }
}

impl<T, S: Store> Drop for OpenSheaf<'_, T, S> {
    #[inline(always)]
    fn drop(&mut self) {
        compiler_fence(Ordering::SeqCst);
        self.0.open.set(0);
    }
}

/// One of an open sheaf's stacks. Its length is written back when it is dropped.
///
/// # Invariants
///
/// `bottom` has space for `fill.capacity` slots, of which the first `len` are initialised.
pub(crate) struct Stack<'a, T, S: Store> {
    fill: &'a Fill<S>,
    len: usize,
    bottom: NonNull<T>,
}

impl<T, S: Store> Stack<'_, T, S> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn capacity(&self) -> usize {
        self.fill.capacity as usize
    }

    /// How many more slots it can take.
    #[inline(always)]
    pub(super) fn space(&self) -> usize {
        self.capacity().saturating_sub(self.len)
    }

    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.len >= self.capacity()
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: The slot is initialised, and the lower length keeps it from being read again.
        Some(unsafe { self.bottom.as_ptr().add(self.len).read() })
    }

    /// Removes the slot that is `index` from the bottom. The newest takes its place.
    #[inline(always)]
    pub(crate) fn remove(&mut self, index: usize) -> Option<T> {
        if index >= self.len {
            return None;
        }
        self.len = self.len.wrapping_sub(1);
        // SAFETY: Both slots are initialised, and the length has been lowered.
        Some(unsafe { swap_out::<T, S>(self.bottom, index, self.len) })
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        // SAFETY: The slot is initialised, and stays so while the stack is borrowed.
        (index < self.len).then(|| unsafe { &*self.bottom.as_ptr().add(index) })
    }

    /// What [`Stack::pop`] would give.
    #[inline(always)]
    pub(crate) fn newest(&self) -> Option<&T> {
        self.get(self.len.checked_sub(1)?)
    }

    /// # Safety
    ///
    /// The stack is not full.
    #[inline(always)]
    pub(super) unsafe fn push_unchecked(&mut self, slot: T) {
        // SAFETY: The length is below the capacity, so the place is the stack's and is unused.
        unsafe {
            S::initialize(
                NonNull::new_unchecked(self.bottom.as_ptr().add(self.len)),
                slot,
            )
        };
        self.len = self.len.wrapping_add(1);
    }

    /// Gives the slot back if the stack is full.
    #[inline(always)]
    pub(crate) fn push(&mut self, slot: T) -> Result<(), T> {
        if self.is_full() {
            return Err(slot);
        }
        // SAFETY: The stack is not full.
        unsafe { self.push_unchecked(slot) };
        Ok(())
    }

    /// Pushes the slot that `slot_for` gives for each of `items`, until it gives none or the stack
    /// is full. Says how many that was.
    #[inline(always)]
    pub(crate) fn push_each<I>(
        &mut self,
        items: &[I],
        slot_for: impl FnMut(&I) -> Option<T>,
    ) -> usize {
        let (before, fitting) = (self.len, &items[..items.len().min(self.space())]);
        for slot in fitting.iter().map_while(slot_for) {
            // SAFETY: The loop runs no more often than there was space.
            unsafe { self.push_unchecked(slot) };
        }
        self.len.wrapping_sub(before)
    }

    /// Removes the `count` newest slots.
    #[inline(always)]
    pub(crate) fn remove_newest(&mut self, count: usize) -> Removed<'_, T> {
        let count = count.min(self.len);
        self.len -= count;
        // SAFETY: These slots are initialised, and the stack has given them up by its lower length.
        let slots = unsafe { slice::from_raw_parts(self.bottom.as_ptr().add(self.len), count) };
        Removed(slots.iter())
    }

    /// Passes the `count` oldest slots to `receive`. The newest stay, as their objects are the
    /// likeliest to be in the CPU's cache.
    #[inline(always)]
    pub(crate) fn remove_oldest(&mut self, count: usize, receive: impl FnOnce(Removed<'_, T>)) {
        let len = core::mem::take(&mut self.len);
        let count = count.min(len);
        // SAFETY: The first `len` slots are initialised, and the stack has given them up, so each
        // is read once. Each one that stays moves down to a place that has been read.
        unsafe {
            receive(Removed(
                slice::from_raw_parts(self.bottom.as_ptr(), count).iter(),
            ));
            S::batch(|| {
                for index in count..len {
                    self.push_unchecked(self.bottom.as_ptr().add(index).read());
                }
            })
        }
    }
}

impl<T, S: Store> Drop for Stack<'_, T, S> {
    #[inline(always)]
    fn drop(&mut self) {
        self.fill.len.set(self.len as u32);
    }
}

/// Takes the slot at `index`, and moves the one at `top` there.
///
/// # Safety
///
/// Both are initialised slots of the stack at `bottom`, which then ends below `top`.
#[inline(always)]
pub(super) unsafe fn swap_out<T, S: Store>(bottom: NonNull<T>, index: usize, top: usize) -> T {
    // SAFETY: Each slot ends up with one owner. If the two are one, its copy is beyond the end.
    unsafe {
        let place = NonNull::new_unchecked(bottom.as_ptr().add(index));
        let slot = place.as_ptr().read();
        S::initialize(place, bottom.as_ptr().add(top).read());
        slot
    }
}

/// Slots that have left a stack.
///
/// # Invariants
///
/// It owns the slots that it has yet to yield.
pub(crate) struct Removed<'a, T>(slice::Iter<'a, T>);

impl<T> Iterator for Removed<'_, T> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        // SAFETY: The iterator owns the slot, and passes it only once.
        self.0.next().map(|slot| unsafe { ptr::read(slot) })
    }
}
