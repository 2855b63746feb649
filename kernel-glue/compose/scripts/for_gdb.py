# SPDX-License-Identifier: GPL-2.0
"""Commands for gdb. Load them with `source`."""

import sys
from pathlib import Path
from typing import Callable, Iterator, Optional

import gdb

# gdb runs this file by itself, and not as part of its package.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ironheap import questions  # noqa: E402
from ironheap.kernel import Kernel, Unusable  # noqa: E402


def evaluate(expression: str) -> int:
    return int(gdb.parse_and_eval(f"(unsigned long)({expression})"))


class GdbKernel(Kernel):
    def read(self, address: int, size: int) -> bytes:
        try:
            return bytes(gdb.selected_inferior().read_memory(address, size))
        except gdb.MemoryError as error:
            raise Unusable(str(error)) from error

    def address_of(self, symbol: str) -> Optional[int]:
        try:
            return evaluate(f"&{symbol}")
        except gdb.error:
            return None

    def name_of(self, code: int) -> str:
        answer = gdb.execute(f"info symbol {code:#x}", to_string=True) or ""
        name, found, _ = answer.partition(" in section ")
        return name if found else hex(code)


def what_is(kernel: Kernel, argument: str) -> Iterator[str]:
    """Say which slab object an address is in, and its state and history.
    Usage: ironheap-what-is EXPRESSION"""
    if not argument:
        raise Unusable("usage: ironheap-what-is EXPRESSION")
    return questions.describe_address(kernel, evaluate(argument))


def walk(kernel: Kernel, argument: str) -> Iterator[str]:
    """List a cache's live objects, or its other slots, and who allocated them.
    Usage: ironheap-walk CACHE [live|dead|cached|free|all]"""
    words = gdb.string_to_argv(argument)
    if len(words) not in (1, 2):
        raise Unusable("usage: ironheap-walk CACHE [live|dead|cached|free|all]")
    state = words[1] if len(words) == 2 else "live"
    return questions.describe_cache(kernel, words[0], None if state == "all" else state)


def caches(kernel: Kernel, _argument: str) -> Iterator[str]:
    """Count the live, dead and free slots of each cache.
    Usage: ironheap-caches"""
    return questions.describe_caches(kernel)


class Command(gdb.Command):
    def __init__(self, name: str, answer: Callable[[Kernel, str], Iterator[str]]) -> None:
        self.__doc__ = answer.__doc__
        self.answer = answer
        super().__init__(name, gdb.COMMAND_DATA)

    def invoke(self, argument: str, from_tty: bool) -> None:
        try:
            # Whatever the language of the current frame, which may be Rust.
            with gdb.with_parameter("language", "c"):
                for line in self.answer(GdbKernel(), argument):
                    gdb.write(f"{line}\n")
        except (Unusable, gdb.error) as error:
            raise gdb.GdbError(str(error)) from error


Command("ironheap-what-is", what_is)
Command("ironheap-walk", walk)
Command("ironheap-caches", caches)
