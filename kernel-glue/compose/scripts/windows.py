# SPDX-License-Identifier: GPL-2.0
"""Addresses in the windows: the frames behind them, and the slabs that have been closed."""

from typing import Iterator, Optional

from .kernel import NAME_BYTES, PAGE, WORD, Kernel, Slot

TOP_TABLES = 1024
ENTRIES = 512
# An entry that has it is a slab's, even if it is not present.
ACCESSED = 1 << 5

# A record of a closed slab, as in temporal/logic/history.rs.
HEADER_WORDS = 2
ORIGIN_BITS = 10
UNNAMED = (1 << ORIGIN_BITS) - 1


def contains(kernel: Kernel, address: int) -> bool:
    return 0 <= address - kernel.facts.get("windows.start", 0) < kernel.facts.get("windows.size", 0)


def frame_behind(kernel: Kernel, address: int) -> Optional[int]:
    facts = kernel.facts
    table = kernel.number(facts["windows.tables"] + (address >> 39) % TOP_TABLES * WORD)
    for shift in (30, 21, 12):
        entry = kernel.number(table + (address >> shift) % ENTRIES * WORD)
        if not entry:
            return None
        table = facts["direct_map.start"] + (entry & facts["windows.frame_mask"])
    return (entry & facts["windows.frame_mask"]) // PAGE if entry & ACCESSED else None


def bits_for_each_slot(lives: int) -> int:
    return next(bits for bits in (0, 1, 2, 4, 8) if lives <= 1 << bits)


def records(kernel: Kernel) -> Iterator[list[int]]:
    for page in kernel.numbers(kernel.facts["closed.chains"], kernel.facts["closed.chain_count"]):
        while page:
            page, length, *words = kernel.numbers(page, PAGE // WORD)
            start = 0
            while start < length:
                slots, lives = words[start + 1] >> 8 & 0xFF, words[start + 1] & 0xFF
                end = start + HEADER_WORDS + lives + (slots * bits_for_each_slot(lives) + 63) // 64
                yield words[start:end]
                start = end


def cache_named(kernel: Kernel, origin: int) -> str:
    if origin == UNNAMED:
        return "?"
    # Each name follows a byte of state.
    return kernel.text(kernel.facts["closed.names"] + origin * (1 + NAME_BYTES) + 1, NAME_BYTES)


def closed_slot_at(kernel: Kernel, address: int) -> Optional[Slot]:
    if "closed.chains" not in kernel.facts:
        return None
    for first, second, *rest in records(kernel):
        base = kernel.facts["windows.start"] + (first >> ORIGIN_BITS + 1) * PAGE
        stride, first_slot = second >> 32, second >> 16 & 0xFFFF
        slots, lives = second >> 8 & 0xFF, second & 0xFF
        index = (address - base) // stride - first_slot
        if not 0 <= index < slots:
            continue
        bits = bits_for_each_slot(lives)
        choices = sum(word << 64 * i for i, word in enumerate(rest[lives:]))
        life = rest[(choices >> index * bits) % (1 << bits)]
        allocated, freed = (
            kernel.traced(half) if first & 1 else kernel.called_from(half)
            for half in (life & 0xFFFFFFFF, life >> 32)
        )
        return Slot(
            address=base + (first_slot + index) * stride,
            size=stride,
            cache=cache_named(kernel, first >> 1 & UNNAMED),
            state="closed",
            allocated=allocated,
            freed=freed,
        )
    return None
