# SPDX-License-Identifier: GPL-2.0
"""What a debugger can be asked, and the answers as text."""

from collections import Counter, defaultdict
from difflib import get_close_matches
from itertools import dropwhile
from typing import Iterator, Optional

from . import windows
from .kernel import PAGE, STATES, Event, Kernel, Slot, Unusable
from .slabs import Heap, Slab

MEANINGS = {
    "live": "live",
    "dead": "freed, and not to be reused yet",
    "closed": "freed, and its slab has been closed",
    "cached": "free, in a CPU's sheaf",
    "free": "free",
}

OWN_FUNCTIONS = ("kfree", "kmem_cache_", "__kmem_cache_", "__kmalloc")


def heaps(kernel: Kernel) -> list[Heap]:
    return [Heap(kernel, it) for it in ("heap", "protected") if f"{it}.root" in kernel.facts]


def slab_with(kernel: Kernel, address: int) -> Optional[tuple[Heap, Slab, int]]:
    """Its heap, its slab, and how far into that it is."""
    ordinary, *protected = heaps(kernel)
    frames = [(heap, (address - heap.fact("start")) // PAGE) for heap in protected]
    if not windows.contains(kernel, address):
        frames.append((ordinary, (address - kernel.facts["direct_map.start"]) // PAGE))
    elif (frame := windows.frame_behind(kernel, address)) is not None:
        frames.append((ordinary, frame))
    for heap, frame in frames:
        if slab := heap.slab_with(frame):
            # The direct map has the pages of a slab in the windows too.
            return heap, slab, (frame * PAGE + address % PAGE) % slab.size
    return None


def slot_at(kernel: Kernel, address: int) -> Optional[Slot]:
    if found := slab_with(kernel, address):
        heap, slab, offset = found
        index = offset // slab.stride
        return heap.slot(slab, index) if index < slab.objects else None
    return windows.closed_slot_at(kernel, address) if windows.contains(kernel, address) else None


def slots_of(kernel: Kernel, cache: str, state: Optional[str]) -> Iterator[Slot]:
    if state == "closed" or state not in (*STATES, None):
        raise Unusable(f"a slab has no slots that are {state}: try live, dead, cached or free")
    names = set()
    for heap in heaps(kernel):
        for slab in heap.slabs():
            names.add(slab.cache.name)
            if slab.cache.name == cache:
                found = enumerate(heap.states_in(slab))
                yield from (heap.slot(slab, i) for i, it in found if state in (it, None))
    if cache not in names:
        hints = "".join(f"; did you mean {it}?" for it in get_close_matches(cache, names, 1))
        raise Unusable(f"no slab belongs to a cache named {cache}{hints}")


def count_slots(kernel: Kernel) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for heap in heaps(kernel):
        for slab in heap.slabs():
            counts[slab.cache.name].update(heap.states_in(slab))
    return dict(counts)


def callers_in(kernel: Kernel, event: Event) -> list[str]:
    """Without the allocator's own frames."""
    names = [kernel.name_of(frame) for frame in event.frames]
    rest = dropwhile(lambda it: "ironheap_" in it or it.startswith(OWN_FUNCTIONS), names)
    return list(rest) or names[-1:]


def describe_address(kernel: Kernel, address: int) -> Iterator[str]:
    slot = slot_at(kernel, address)
    if slot is None:
        is_between = windows.contains(kernel, address)
        yield f"{address:#x} is in no object" + (", but among the slabs" if is_between else "")
        return
    offset = address - slot.address
    where = f"{offset} bytes into" if 0 <= offset < slot.size else "another address within"
    yield f"{address:#x} is {where} {slot.address:#x}, {slot.size} bytes of {slot.cache}"
    yield f"State: {MEANINGS[slot.state]}"
    if slot.requested is not None:
        yield f"Requested: {slot.requested} bytes"
    for verb, event in (("Allocated", slot.allocated), ("Freed", slot.freed)):
        if event:
            task = "" if event.pid is None else f" task {event.pid} on CPU {event.cpu}"
            yield f"{verb} by{task}:"
            yield from (f" {name}" for name in callers_in(kernel, event))


def describe_cache(kernel: Kernel, cache: str, state: Optional[str]) -> Iterator[str]:
    for slot in slots_of(kernel, cache, state):
        caller = callers_in(kernel, slot.allocated)[0] if slot.allocated else ""
        yield f"{slot.address:#x} {slot.state:6} {caller}".rstrip()


def describe_caches(kernel: Kernel) -> Iterator[str]:
    yield f"{'cache':32} {'live':>10} {'dead':>10} {'free':>10}"
    for name, count in sorted(count_slots(kernel).items()):
        free = count["free"] + count["cached"]
        yield f"{name:32} {count['live']:10} {count['dead']:10} {free:10}"
