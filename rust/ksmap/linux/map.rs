// SPDX-License-Identifier: GPL-2.0

//! Where protected memory lies. `<linux/ksmap_map.h>` has the two mappings.

use ironheap_base::{Address, Frame, PAGE_SHIFT};
use ironheap_ksmap::{BLOCK_BYTES, MAX_BLOCKS};
use ironheap_linux::machine::random;
use kernel::bindings::{KSMAP_MAP_SHIFT, KSMAP_READ_MAP, KSMAP_WRITE_MAP};

/// Where the read-only mapping begins.
pub const READ_ONLY: Address = Address(KSMAP_READ_MAP as usize);
const WRITABLE: Address = Address(KSMAP_WRITE_MAP as usize);

/// From an address in the read-only mapping to the same byte in the writable one.
pub(crate) const TO_WRITABLE: usize = WRITABLE.offset_from(READ_ONLY);

/// The parts of each mapping, in order. Each is for one pool.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    Metadata,
    Objects,
    Hidden,
    Records,
}

const PART_BYTES: usize = 2 * MAX_BLOCKS * BLOCK_BYTES;
const _: () = assert!(4 * PART_BYTES <= 1 << KSMAP_MAP_SHIFT);

/// The [`page_number`] of each page that a pool can have is below this.
pub(crate) const PAGE_LIMIT: Frame = Frame((4 * PART_BYTES) >> PAGE_SHIFT);

impl Part {
    /// A random block of its first half, so that all that a pool can have fits after it.
    pub(crate) fn random_start(self) -> Address {
        let block = random() as usize % MAX_BLOCKS;
        READ_ONLY.plus(self as usize * PART_BYTES + block * BLOCK_BYTES)
    }
}

#[inline(always)]
fn is_in(mapping: Address, address: Address) -> bool {
    address.0 as isize >> KSMAP_MAP_SHIFT == mapping.0 as isize >> KSMAP_MAP_SHIFT
}

/// Whether `address` is in the read-only mapping of protected memory, in constant time.
#[inline(always)]
pub fn contains(address: Address) -> bool {
    is_in(READ_ONLY, address)
}

/// Whether the `bytes` at `address` are kernel memory that the gate does nothing for.
pub(crate) fn needs_no_gate(address: Address, bytes: usize) -> bool {
    (address.0 as isize) < 0 && !is_in(WRITABLE, address) && address.0.checked_add(bytes).is_some()
}

/// The number of a page of the read-only mapping. It is too high if `address` is not there.
#[inline(always)]
pub(crate) fn page_number(address: Address) -> Frame {
    Frame(address.offset_from(READ_ONLY) >> PAGE_SHIFT)
}
