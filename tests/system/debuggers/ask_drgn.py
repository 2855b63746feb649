# SPDX-License-Identifier: GPL-2.0
"""ask_drgn.py SPECIMENS [crashed]: run by drgn, it answers as answers.sh expects."""

import sys

from drgn import stack_trace
from drgn.helpers.linux.pid import find_task, for_each_task

from ironheap import for_drgn
from ironheap.kernel import Unusable

prog = globals()["prog"]

for name, address in map(str.split, open(sys.argv[1])):
    print("==", name)
    for_drgn.ironheap_what_is(prog, int(address) + 7)

print("== walk-live")
for stamp in for_drgn.ironheap_for_each_object(prog, "specimen", "u32"):
    if stamp[0] == 0x5CA1AB1E:
        print(hex(stamp))
print("== walk-dead")
for slot in for_drgn.ironheap_for_each_slot(prog, "specimen", "dead"):
    print(hex(slot.address))
print("== counts")
for cache, count in for_drgn.ironheap_count_slots(prog).items():
    print(cache, count["live"], count["dead"])
print("== misspelt")
try:
    list(for_drgn.ironheap_for_each_slot(prog, "specimin"))
except Unusable as error:
    print(error)

print("== tasks")
for task in for_each_task(prog):
    print(task.comm.string_().decode(), task.cred.uid.val.value_())
print("== backtrace")
print(stack_trace(find_task(prog, 2)))
if "crashed" in sys.argv:
    print("== crashed")
    print(prog.crashed_thread().stack_trace())
