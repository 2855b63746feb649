// SPDX-License-Identifier: GPL-2.0

//! How a cache lays its objects out in slabs.

use crate::state::MapEntry;
use ironheap_base::{Block, MAX_ORDER, PAGE_SHIFT, PAGE_SIZE};

const MIN_ALIGN: usize = 8;

/// A slab of fewer objects costs too many calls for pages.
const MIN_OBJECTS: usize = 24;

/// The same where each slot is used once, and so pays its share of a slab's making and end.
const MIN_SHORT_LIVED_OBJECTS: usize = 128;

/// A slab may leave one part in this many unused before a larger one is considered.
const WASTE_DIVISOR: usize = 32;

const MAX_REMOTE_SLOTS: u32 = 16;

/// Dividing by multiplication is exact while offset times stride stays within `2^this`.
const RECIPROCAL_SHIFT: u32 = 2 * (PAGE_SHIFT + MAX_ORDER as u32);

/// The size of a slab.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The order of its block.
    pub order: u8,
    /// How many objects it holds.
    pub objects: u16,
}

impl Shape {
    fn new(order: u8, stride: usize) -> Self {
        let objects = ((PAGE_SIZE << order) / stride).min(MapEntry::END.into());
        Self {
            order,
            objects: objects as u16,
        }
    }
}

/// The layout of a cache. Slots follow each other from the start of a slab, with nothing between.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    reciprocal: usize,
    stride: usize,
    preferred: Shape,
    smallest: Shape,
}

impl Geometry {
    /// For debuggers.
    pub(crate) const STRIDE_OFFSET: usize = core::mem::offset_of!(Self, stride);

    /// For objects that each have a block to themselves: every offset is in slot zero.
    pub(crate) const WHOLE_BLOCK: Self = {
        let shape = Shape {
            order: 0,
            objects: 1,
        };
        Self {
            reciprocal: 0,
            stride: 0,
            preferred: shape,
            smallest: shape,
        }
    };

    /// Lays out objects of `size` bytes, each at a multiple of `align`, rounded up to 8 bytes,
    /// from the start of its slab. Slabs exceed `max_order` only if one object does. Gives `None`
    /// if `size` is zero or no block is large enough.
    pub fn new(size: usize, align: usize, max_order: u8) -> Option<Self> {
        Self::holding(MIN_OBJECTS, size, align, max_order)
    }

    /// [`Geometry::new`] for slabs that end once each slot has been used.
    pub(crate) fn short_lived(size: usize, align: usize, max_order: u8) -> Option<Self> {
        Self::holding(MIN_SHORT_LIVED_OBJECTS, size, align, max_order)
    }

    fn holding(objects: usize, size: usize, align: usize, max_order: u8) -> Option<Self> {
        let align = align.max(1).checked_next_multiple_of(MIN_ALIGN)?;
        let stride = size
            .checked_next_multiple_of(align)
            .filter(|&stride| stride != 0)?;
        let least = Block::order_for(stride)?;
        let most = max_order.clamp(least, MAX_ORDER);
        let from = Block::order_for(stride * objects).map_or(most, |order| order.min(most));

        // In parts of the largest slab, so that orders compare.
        let waste = |&order: &u8| ((PAGE_SIZE << order) % stride) << (most - order);
        let order = (from..=most)
            .find(|order| waste(order) <= (PAGE_SIZE << most) / WASTE_DIVISOR)
            .or_else(|| (from..=most).min_by_key(waste))?;
        Some(Self {
            reciprocal: (1usize << RECIPROCAL_SHIFT).div_ceil(stride),
            stride,
            preferred: Shape::new(order, stride),
            smallest: Shape::new(least, stride),
        })
    }

    /// The distance from one object to the next.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// The shape of a slab when memory is plentiful.
    pub fn preferred(&self) -> Shape {
        self.preferred
    }

    /// The shape to fall back to.
    pub fn smallest(&self) -> Shape {
        self.smallest
    }

    /// The slot that is `offset` bytes into a slab. Past the largest slab, any number.
    #[inline(always)]
    pub fn index_at(&self, offset: usize) -> usize {
        offset.wrapping_mul(self.reciprocal) >> RECIPROCAL_SHIFT
    }

    /// How many slots a CPU keeps at hand.
    pub fn sheaf_capacity(&self) -> u32 {
        match self.stride {
            0..=256 => 64,
            257..=1024 => 32,
            1025..=4096 => 16,
            4097..=16384 => 8,
            _ => 2,
        }
    }

    /// How many slots a cache with [`crate::Bounds`] chooses among. They all take turns in the
    /// CPU's caches, so larger ones are fewer.
    pub fn choices(&self) -> u8 {
        match self.stride {
            0..=256 => 16,
            257..=1024 => 8,
            1025..=16384 => 4,
            _ => 2,
        }
    }

    /// How many free slots such a cache keeps to choose among while it has no sheaves. That is half
    /// a page of them, so that a cache with few objects needs no second slab.
    pub fn fewest_choices(&self) -> u8 {
        let in_half_a_page = (PAGE_SIZE / 2).checked_div(self.stride).unwrap_or(0);
        in_half_a_page.min(self.choices().into()).max(2) as u8
    }

    /// How many slots of other nodes a CPU collects before it returns them to their slabs.
    #[inline]
    pub(crate) fn remote_capacity(local_capacity: u32, nodes: usize) -> u32 {
        if nodes > 1 {
            local_capacity.min(MAX_REMOTE_SLOTS)
        } else {
            0
        }
    }

    /// How many empty slabs a node keeps.
    pub(crate) fn max_empty_slabs(&self) -> u16 {
        match self.preferred.order {
            0 => 4,
            1..=3 => 2,
            _ => 1,
        }
    }

    /// How many empty slabs a CPU keeps, and how many free slots it keeps from others. With a full
    /// sheaf, that is about what SLUB lets a CPU have in its slab and its partial list.
    pub(crate) fn kept_by_cpu(&self) -> (u16, u16) {
        let objects = self.preferred.objects;
        let slots = objects
            + match self.stride {
                0..=128 => 192,
                129..=512 => 64,
                513..=2048 => 32,
                _ => 0,
            };
        let slabs = slots.checked_div(objects).unwrap_or(0);
        (slabs.min(self.max_empty_slabs()), slots)
    }
}
