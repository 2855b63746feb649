# SPDX-License-Identifier: GPL-2.0
"""A kernel as any debugger sees it, and the facts that Ironheap keeps there."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Optional

PAGE = 4096
WORD = 8
NAME_BYTES = 40

# As in mm/ironheap/core/facts.c.
FORMAT = 1
FACTS_BYTES = 2048


class Unusable(Exception):
    """The kernel cannot answer, and the message says why."""


@dataclass(frozen=True)
class Event:
    """An allocation or a free. Without slab_debug=U it has one frame, and no more."""

    frames: tuple[int, ...]
    pid: Optional[int] = None
    cpu: Optional[int] = None


class Kernel(ABC):
    """A dump or a live kernel. It needs symbols, but no types."""

    @abstractmethod
    def read(self, address: int, size: int) -> bytes:
        """Raises Unusable if that memory is not there."""

    @abstractmethod
    def address_of(self, symbol: str) -> Optional[int]:
        """None if there is no such symbol."""

    @abstractmethod
    def name_of(self, code: int) -> str:
        """The function that has this address, and the offset in it."""

    def number(self, address: int, size: int = WORD) -> int:
        return int.from_bytes(self.read(address, size), "little")

    def numbers(self, address: int, count: int, size: int = WORD) -> list[int]:
        code = {2: "H", 4: "I", 8: "Q"}[size]
        return memoryview(self.read(address, count * size)).cast(code).tolist()

    def text(self, address: int, size: int) -> str:
        return self.read(address, size).partition(b"\0")[0].decode(errors="replace")

    @cached_property
    def facts(self) -> dict[str, int]:
        address = self.address_of("ironheap_facts")
        if address is None:
            raise Unusable("this kernel has no Ironheap, or its symbols are not loaded")
        lines = (line.partition("=") for line in self.text(address, FACTS_BYTES).split())
        facts = {name: int(value, 16) for name, _, value in lines}
        if not facts:
            raise Unusable("Ironheap has not started yet")
        if facts.get("facts.format") != FORMAT:
            raise Unusable("these scripts are for another Ironheap: use those of this kernel")
        return facts

    def called_from(self, caller: int) -> Optional[Event]:
        """Takes the lower half of a return address."""
        return Event((caller | 0xFFFFFFFF << 32,)) if caller else None

    def traced(
        self, handle: int, pid: Optional[int] = None, cpu: Optional[int] = None
    ) -> Optional[Event]:
        """Takes a handle of the stack depot."""
        pools = self.address_of("stack_pools")
        if not handle or pools is None:
            return None
        index_bits, offset_bits = self.facts["depot.index_bits"], self.facts["depot.offset_bits"]
        pool = self.number(pools + (handle % (1 << index_bits) - 1) * WORD)
        offset = (handle >> index_bits) % (1 << offset_bits)
        record = pool + (offset << self.facts["depot.align_bits"])
        count = self.number(record + self.facts["depot.size"], 4)
        return Event(tuple(self.numbers(record + self.facts["depot.entries"], count)), pid, cpu)


@dataclass(frozen=True)
class Slot:
    """The place of one object."""

    address: int
    size: int
    cache: str
    # One of STATES.
    state: str
    # Of a live object, where that is known.
    requested: Optional[int] = None
    allocated: Optional[Event] = None
    freed: Optional[Event] = None


STATES = ("live", "dead", "closed", "cached", "free")
