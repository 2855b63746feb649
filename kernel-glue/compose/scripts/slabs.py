# SPDX-License-Identifier: GPL-2.0
"""Reads a heap's frame table, descriptors and maps, as mm/ironheap/slab/ lays them out."""

from dataclasses import dataclass
from itertools import groupby
from typing import Iterator, Optional

from .kernel import NAME_BYTES, PAGE, WORD, Event, Kernel, Slot

FANOUT = 512

# A map's entry, as in slab/state.rs.
ENTRY_BYTES = 2
STATE_SHIFT = 12
ENTRY_STATES = ("cached", "free", "dead", "live")
FRESH = 0x4000

# In the CPU of a recorded free: it ended an earlier object.
EARLIER = 1 << 31


@dataclass(frozen=True)
class Cache:
    """A cache, or one partition of it. That of large objects has no stride."""

    name: str
    stride: int
    is_guarded: bool
    has_canaries: bool
    is_debugged: bool


@dataclass(frozen=True)
class Slab:
    descriptor: int
    base: int
    size: int
    objects: int
    cache: Cache

    @property
    def stride(self) -> int:
        return self.cache.stride or self.size


def state_of(entry: int) -> str:
    return ENTRY_STATES[entry >> STATE_SHIFT & 3]


class Heap:
    """The heap that a group of facts describes."""

    def __init__(self, kernel: Kernel, group: str) -> None:
        self.kernel = kernel
        self.group = group
        self.caches: dict[int, Cache] = {}

    def fact(self, name: str) -> int:
        return self.kernel.facts[f"{self.group}.{name}"]

    def field(self, address: int, name: str, size: int = WORD) -> int:
        return self.kernel.number(address + self.fact(name), size)

    def cache_at(self, address: int) -> Cache:
        if address not in self.caches:
            self.caches[address] = Cache(
                name=self.kernel.text(address + self.fact("cache.name"), NAME_BYTES),
                stride=self.field(address, "cache.stride"),
                is_guarded=bool(self.field(address, "cache.is_guarded", 1)),
                has_canaries=bool(self.field(address, "cache.has_canaries", 1)),
                is_debugged=bool(self.field(address, "cache.is_debugged", 1)),
            )
        return self.caches[address]

    def slab_at(self, descriptor: int) -> Slab:
        fields = self.kernel.read(descriptor, self.fact("slab.map"))

        def field(name: str, size: int = WORD) -> int:
            return int.from_bytes(fields[self.fact(f"slab.{name}"):][:size], "little")

        return Slab(
            descriptor=descriptor,
            base=field("base"),
            size=PAGE << field("order", 1),
            objects=field("objects", 2),
            cache=self.cache_at(field("cache")),
        )

    def slab_with(self, frame: int) -> Optional[Slab]:
        if not 0 <= frame < self.fact("frames"):
            return None
        link = self.fact("root")
        for index in (frame // FANOUT**2, frame // FANOUT % FANOUT, frame % FANOUT):
            link = self.kernel.number(link + index * WORD)
            if not link:
                return None
        return self.slab_at(link)

    def links_in(self, level: int, count: int = FANOUT) -> Iterator[int]:
        return filter(None, self.kernel.numbers(level, count))

    def slabs(self) -> Iterator[Slab]:
        middles = self.links_in(self.fact("root"), self.fact("frames") // FANOUT**2)
        leaves = (leaf for middle in middles for leaf in self.links_in(middle))
        links = (link for leaf in leaves for link in self.links_in(leaf))
        # Each of a slab's pages leads to it.
        return (self.slab_at(descriptor) for descriptor, _ in groupby(links))

    def states_in(self, slab: Slab) -> list[str]:
        place = slab.descriptor + self.fact("slab.map")
        return list(map(state_of, self.kernel.numbers(place, slab.objects, ENTRY_BYTES)))

    def slot(self, slab: Slab, index: int) -> Slot:
        kernel, cache = self.kernel, slab.cache
        place = slab.descriptor + self.fact("slab.map")
        entry = kernel.number(place + index * ENTRY_BYTES, ENTRY_BYTES)
        state = state_of(entry)
        address = slab.base + index * slab.stride
        if entry & FRESH:
            return Slot(address, slab.stride, cache.name, state)

        # The map is followed by each slot's callers and then its record, where the cache has them.
        place += slab.objects * ENTRY_BYTES
        requested = allocated = freed = None
        if cache.is_guarded or cache.has_canaries:
            place += -place % WORD
            lower, upper = kernel.numbers(place + index * WORD, 2, 4)
            allocated = kernel.called_from(lower)
            if state == "live" and cache.has_canaries:
                requested = upper
            elif state != "live" and cache.is_guarded:
                freed = kernel.called_from(upper)
            place += slab.objects * WORD
        if cache.is_debugged:
            place += -place % 4 + index * self.fact("record.size")
            allocated = self.recorded(place + self.fact("record.allocated")) or allocated
            freed = self.recorded(place + self.fact("record.freed")) or freed
        return Slot(address, slab.stride, cache.name, state, requested, allocated, freed)

    def recorded(self, place: int) -> Optional[Event]:
        handle, pid, cpu = self.kernel.numbers(place, 3, 4)
        return None if cpu & EARLIER else self.kernel.traced(handle, pid, cpu)
