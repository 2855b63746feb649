# SPDX-License-Identifier: GPL-2.0
"""Helpers for drgn, in place of those for SLUB in drgn.helpers.linux.slab."""

from collections import Counter
from typing import Iterator, Optional, SupportsIndex, Union

from drgn import FaultError, Object, Program, Type

from . import questions
from .kernel import Kernel, Slot, Unusable

__all__ = [
    "ironheap_count_slots",
    "ironheap_for_each_object",
    "ironheap_for_each_slot",
    "ironheap_slot",
    "ironheap_what_is",
]


class DrgnKernel(Kernel):
    def __init__(self, prog: Program) -> None:
        self.prog = prog

    def read(self, address: int, size: int) -> bytes:
        try:
            return self.prog.read(address, size)
        except FaultError as error:
            raise Unusable(str(error)) from error

    def address_of(self, symbol: str) -> Optional[int]:
        try:
            return self.prog.symbol(symbol).address
        except LookupError:
            return None

    def name_of(self, code: int) -> str:
        try:
            # A call that does not return may be its function's last instruction.
            symbol = self.prog.symbol(code - 1)
        except LookupError:
            return hex(code)
        return f"{symbol.name}+{code - symbol.address:#x}"


def ironheap_slot(prog: Program, address: SupportsIndex) -> Optional[Slot]:
    """The slot that an address or a pointer is in."""
    return questions.slot_at(DrgnKernel(prog), address.__index__())


def ironheap_what_is(prog: Program, address: SupportsIndex) -> None:
    """Prints the cache, the object, the state and the history of an address or a pointer."""
    print(*questions.describe_address(DrgnKernel(prog), address.__index__()), sep="\n")


def ironheap_for_each_slot(
    prog: Program, cache: str, state: Optional[str] = None
) -> Iterator[Slot]:
    """The slots of the caches with that name, or those that are live, dead, cached or free."""
    return questions.slots_of(DrgnKernel(prog), cache, state)


def ironheap_for_each_object(prog: Program, cache: str, type: Union[str, Type]) -> Iterator[Object]:
    """Pointers to the live objects of those caches, given their type."""
    pointer = prog.pointer_type(prog.type(type))
    return (Object(prog, pointer, it.address) for it in ironheap_for_each_slot(prog, cache, "live"))


def ironheap_count_slots(prog: Program) -> dict[str, Counter[str]]:
    """For each cache that has a slab, how many slots are in each state."""
    return questions.count_slots(DrgnKernel(prog))
