// SPDX-License-Identifier: GPL-2.0

//! The slots of one cache that one CPU has at hand.

use crate::meta::Meta;
use crate::platform::Unplaced;
use crate::platform::{Cell, Platform};
use crate::slab::Slot;
use core::marker::PhantomData;
use core::mem::{offset_of, size_of};
use core::ptr::NonNull;
use core::sync::atomic::{compiler_fence, Ordering};
use ironheap_base::{Node, Store};

/// How many slots of other nodes are collected before they are sent home.
const REMOTE_CAPACITY: u32 = 16;

/// With the 8 bytes that an arena aligns to, this keeps neighbours off the sheaf's cache lines.
type Padding = [u64; 7];

/// Two stacks of slots: local ones, which are handed out again, and ones on their way to other
/// nodes.
///
/// # Invariants
///
/// - Room for `local.capacity` and then `remote.capacity` slots follows it. The first `len` of
///   each stack are initialised.
/// - All local slots are on `node`, and none is from the reserves.
/// - The stacks change only through an [`OpenSheaf`].
#[repr(C)]
pub(crate) struct Sheaf<P: Platform> {
    _padding: Padding,
    /// The node whose arena holds the sheaf.
    pub(crate) arena: Node,
    open: Cell<u8, P>,
    node: Cell<u16, P>,
    local: Fill<P>,
    remote: Fill<P>,
    slots: [Slot<P>; 0],
}

struct Fill<P: Platform> {
    len: Cell<u32, P>,
    capacity: u32,
}

impl<P: Platform> Sheaf<P> {
    fn remote_capacity(capacity: u32) -> u32 {
        if P::nodes() > 1 {
            capacity.min(REMOTE_CAPACITY)
        } else {
            0
        }
    }

    pub(crate) fn metadata_bytes(capacity: u32) -> usize {
        let slots = (capacity + Self::remote_capacity(capacity)) as usize;
        size_of::<Self>() + slots * size_of::<Slot<P>>() + size_of::<Padding>()
    }

    /// # Safety
    ///
    /// `place` is the caller's own metadata of [`Sheaf::metadata_bytes`].
    pub(crate) unsafe fn new(place: NonNull<u8>, capacity: u32, node: Node) -> Meta<Self> {
        let fill = |capacity| Fill {
            len: Cell::<_, P>::unplaced(0),
            capacity,
        };
        let sheaf = Self {
            _padding: Padding::default(),
            arena: node,
            open: Cell::<_, P>::unplaced(0),
            node: Cell::<_, P>::unplaced(node.0),
            local: fill(capacity),
            remote: fill(Self::remote_capacity(capacity)),
            slots: [],
        };
        // SAFETY: The caller vouches for `place`.
        unsafe { Meta::new::<P>(place, sheaf) }
    }

    /// How many slots it held a moment ago.
    pub(crate) fn len(&self) -> usize {
        self.local.len.get() as usize + self.remote.len.get() as usize
    }
}

/// The right to use a sheaf, which lasts for `'a` at most.
///
/// # Invariants
///
/// The sheaf is marked open, and no other `OpenSheaf` for it exists.
pub(crate) struct OpenSheaf<'a, P: Platform>(Meta<Sheaf<P>>, PhantomData<&'a ()>);

impl<P: Platform> OpenSheaf<'_, P> {
    /// Opens `sheaf`, unless this is an interrupt of code that has it open.
    ///
    /// No locked instruction is needed: an interrupt between the test and the mark has closed the
    /// sheaf again by the time it returns, and nothing else is read before the mark.
    ///
    /// # Safety
    ///
    /// While the result exists, only this task and its interrupts try to open the sheaf.
    #[inline(always)]
    pub(crate) unsafe fn new(sheaf: Meta<Sheaf<P>>) -> Option<Self> {
        if sheaf.open.get() != 0 {
            return None;
        }
        sheaf.open.set(1);
        compiler_fence(Ordering::SeqCst);
        Some(Self(sheaf, PhantomData))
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

    #[inline(always)]
    pub(crate) fn local(&mut self) -> Stack<'_, P> {
        self.stack(&self.0.local, 0)
    }

    #[inline(always)]
    pub(crate) fn remote(&mut self) -> Stack<'_, P> {
        self.stack(&self.0.remote, self.0.local.capacity)
    }

    #[inline(always)]
    fn stack<'a>(&'a self, fill: &'a Fill<P>, first: u32) -> Stack<'a, P> {
        let offset = offset_of!(Sheaf<P>, slots) + first as usize * size_of::<Slot<P>>();
        Stack {
            fill,
            len: fill.len.get() as usize,
            // SAFETY: By the invariants of `Sheaf`.
            bottom: unsafe { self.0.offset(offset as isize) }.cast(),
        }
    }
}

impl<P: Platform> Drop for OpenSheaf<'_, P> {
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
/// `bottom` has room for `fill.capacity` slots, of which the first `len` are initialised.
pub(crate) struct Stack<'a, P: Platform> {
    fill: &'a Fill<P>,
    len: usize,
    bottom: NonNull<Slot<P>>,
}

impl<P: Platform> Stack<'_, P> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn capacity(&self) -> usize {
        self.fill.capacity as usize
    }

    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.len >= self.capacity()
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<Slot<P>> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: The slot was initialised, and is no longer counted.
        Some(unsafe { self.bottom.as_ptr().add(self.len).read() })
    }

    /// # Safety
    ///
    /// The stack is not full.
    #[inline(always)]
    pub(crate) unsafe fn push_unchecked(&mut self, slot: Slot<P>) {
        // SAFETY: The caller has seen to it that there is room.
        unsafe {
            let top = NonNull::new_unchecked(self.bottom.as_ptr().add(self.len));
            P::Store::initialize(top, slot);
        }
        self.len = self.len.wrapping_add(1);
    }

    /// Gives the slot back if the stack is full.
    #[inline(always)]
    pub(crate) fn push(&mut self, slot: Slot<P>) -> Result<(), Slot<P>> {
        if self.is_full() {
            return Err(slot);
        }
        // SAFETY: Just checked.
        unsafe { self.push_unchecked(slot) };
        Ok(())
    }

    /// Removes the `count` newest slots.
    #[inline(always)]
    pub(crate) fn remove_newest(&mut self, count: usize) -> Removed<'_, P> {
        let count = count.min(self.len);
        self.len -= count;
        // SAFETY: These slots were initialised, and are no longer counted.
        Removed(
            unsafe { core::slice::from_raw_parts(self.bottom.as_ptr().add(self.len), count) }
                .iter(),
        )
    }

    /// Passes the `count` oldest slots to `receive`. The newest stay, as their objects are the
    /// likeliest to be in the CPU's cache.
    #[inline(always)]
    pub(crate) fn remove_oldest(&mut self, count: usize, receive: impl FnOnce(Removed<'_, P>)) {
        let len = core::mem::take(&mut self.len);
        let count = count.min(len);
        // SAFETY: The first `len` slots are initialised, and now uncounted, so each is read once.
        // Each one that stays moves down to a place that has been read.
        unsafe {
            receive(Removed(
                core::slice::from_raw_parts(self.bottom.as_ptr(), count).iter(),
            ));
            for index in count..len {
                self.push_unchecked(self.bottom.as_ptr().add(index).read());
            }
        }
    }
}

impl<P: Platform> Drop for Stack<'_, P> {
    #[inline(always)]
    fn drop(&mut self) {
        self.fill.len.set(self.len as u32);
    }
}

/// Slots that have left a stack.
///
/// # Invariants
///
/// It owns the slots that it has yet to yield.
pub(crate) struct Removed<'a, P: Platform>(core::slice::Iter<'a, Slot<P>>);

impl<P: Platform> Iterator for Removed<'_, P> {
    type Item = Slot<P>;

    #[inline(always)]
    fn next(&mut self) -> Option<Slot<P>> {
        // SAFETY: By the type's invariants, and each slot is passed once.
        self.0.next().map(|slot| unsafe { core::ptr::read(slot) })
    }
}
