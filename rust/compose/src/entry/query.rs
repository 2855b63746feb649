// SPDX-License-Identifier: GPL-2.0

//! Questions about an address, and about the heap.

use super::HEAPS;
use crate::heaps::{with_cache, with_heap, with_heap_at, Aliases};
use core::ffi::{c_uint, c_ulong};
use ironheap_base::{Address, Cpus};
use ironheap_linux::abi::pointer;
use ironheap_linux::aliasing::Aliasing;
use ironheap_linux::cpu::Cpu;
use ironheap_linux::export;
use ironheap_linux::glue::{self, ironheap_extension, ironheap_part};
use ironheap_linux::kmem_cache::KmemCache;
use ironheap_slab::Part;

export!(
    /// Zero for anything but the start of a live object.
    fn ironheap_usable_size(object: Address) -> usize {
        with_heap!(HEAPS, |heap| heap.usable_size(object))
            .unwrap_or_else(|| usable_size_by_alias(object))
    }

    /// The address that was handed out for that byte, or null if it is in a closed alias.
    fn ironheap_resolve_alias(address: Address) -> Address {
        match Aliases::is_closed(address) {
            true => Address(0),
            false => with_heap!(HEAPS, |heap| heap.resolve_alias(address)),
        }
    }

    /// Null if the address is in no slot.
    fn ironheap_slot_start(address: Address) -> Address {
        let pin = Cpu::pin();
        with_heap!(HEAPS, |heap| heap
            .locate(address, &pin)
            .map_or(Address(0), |slot| slot.address()))
    }

    /// Zero if the address is in no slot, so that it can always index the slab's extension.
    fn ironheap_slot_number(address: Address) -> c_uint {
        let pin = Cpu::pin();
        with_heap!(HEAPS, |heap| heap
            .locate(address, &pin)
            .map_or(0, |slot| slot.index() as c_uint))
    }

    /// The slot's part of its slab's extension, of `bytes` for each slot, or null if there is none.
    fn ironheap_extension_of(address: Address, bytes: usize) -> ironheap_extension {
        let pin = Cpu::pin();
        let found = with_heap_at!(HEAPS, address, |heap| heap.locate(address, &pin).and_then(
            |slot| {
                let array = Address(slot.extension()?.as_ptr() as usize);
                Some((
                    array.plus(slot.index().wrapping_mul(bytes)),
                    slot.node().0.into(),
                ))
            }
        ));
        let (place, nid) = found.unwrap_or((Address(0), 0));
        ironheap_extension {
            place: pointer(place).cast(),
            nid,
        }
    }

    fn ironheap_allows_user_copy(address: Address, length: usize) -> bool {
        with_heap!(HEAPS, |heap| heap.allows_user_copy(address, length))
    }

    /// For an object of `cache` that is not in the heap: one of KFENCE's.
    fn ironheap_cache_allows_user_copy(
        kmem_cache: KmemCache,
        offset: usize,
        length: usize,
    ) -> bool {
        with_cache!(HEAPS, kmem_cache, |_, cache| cache
            .allows_user_copy(offset, length))
    }

    fn ironheap_frame_limit() -> c_ulong {
        HEAPS.ordinary().frame_limit().0 as c_ulong
    }

    fn ironheap_metadata_bytes() -> c_ulong {
        HEAPS.metadata_bytes() as c_ulong
    }

    /// Null if the address is in no slot, or that part has not been made.
    fn ironheap_metadata_of(address: Address, part: ironheap_part) -> Address {
        let part = match part {
            glue::IRONHEAP_GEOMETRY => Part::Geometry,
            glue::IRONHEAP_DESCRIPTOR => Part::Descriptor,
            glue::IRONHEAP_MAP => Part::Map,
            glue::IRONHEAP_SHEAF => Part::Sheaf,
            _ => Part::Node,
        };
        with_heap_at!(HEAPS, address, |heap| heap.metadata_of(address, part)).unwrap_or(Address(0))
    }
);

#[inline(never)]
extern "C" fn usable_size_by_alias(object: Address) -> usize {
    with_heap!(HEAPS, |heap| heap.usable_size(heap.resolve_alias(object))).unwrap_or(0)
}
