#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# A fault that Linux fixes up by contract is no violation.
. ../../common/ktap.sh
. ../../temporal/guest/controls.sh

address_of() {
	grep -m1 " $1\$" /proc/kallsyms | sed 's/^\([0-9a-f]*\).*/0x\1/'
}

try() {
	(echo "$1" >/sys/module/fixups/parameters/try)
}

check loads insmod /run/modules/fixups.ko add_bpf_symbol="$(address_of bpf_prog_kallsyms_add)" \
	write_nofault="$(address_of copy_to_kernel_nofault)"
check rotates force rotate
for access in bpf-after-free bpf-past-a-slab word-past-a-slab write-after-free kprobe-after-free; do
	check $access try $access
done
if ! grep -qx off /sys/kernel/ironheap/ksmap; then
	for access in bpf-in-protected-memory write-in-protected-memory kprobe-in-protected-memory; do
		check $access try $access
	done
fi
check kcore "$TEST_PROGRAMS/read_kcore"
finish
