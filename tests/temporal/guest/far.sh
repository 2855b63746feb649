#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# far.sh LEVELS [plugged]: a small machine whose hot-plug range ends beyond 1 TiB, with so
# many levels of paging. With `plugged`, the kernel can take the memory that is up there.
. ../../common/ktap.sh
. ./controls.sh

state=/sys/kernel/debug/alias_probe/state

has_levels() {
	if grep -qw la57 /proc/cpuinfo; then [ "$1" = 5 ]; else [ "$1" = 4 ]; fi
}

# set_blocks STATE
set_blocks() {
	[ -n "$blocks" ] || return
	for block in $blocks; do
		echo "$1" >"$block" || return
	done
}

object_lies_beyond_a_tib() {
	[ $((0x$(sed 's/.* physical //' $state) >> 40)) -gt 0 ]
}

# Each change remaps struct pages, whose large pages the scans split and join meanwhile.
resizes_huge_pages_during_scans() {
	(for _ in 1 2 3 4; do force scan; done) &
	scans=$!
	while kill -0 $scans 2>/dev/null; do
		for count in 16 0; do
			echo $count >/proc/sys/vm/nr_hugepages || return
		done
	done
	wait $scans
}

passes() {
	run_suites "$1" && logged "^ok [0-9]+ $1\$"
}

check levels has_levels "$1"
check range-is-announced logged 'SRAT: .*-0x[0-9a-f]{11,}\]'
check windows-follow-the-ram logged "^Ironheap temporal=[a-z]+: $(($1 == 5 ? 16 : 1)) TiB of windows"
check range-costs-little test "$(field Slab: /proc/meminfo)" -lt $(($(field MemTotal: /proc/meminfo) / 4))

if [ "${2-}" = plugged ]; then
	blocks=$(grep -lx offline /sys/devices/system/memory/memory*/state)
	limit=$(statistic quarantine_limit)
	check online-as-movable set_blocks online_movable
	check movable-memory-adds-no-budget test "$(statistic quarantine_limit)" -le "$limit"
	check scan-with-it force scan
	check offline set_blocks offline
	check scan-without-it force scan
	check online-for-the-kernel set_blocks online_kernel
	check budget-follows test "$(statistic quarantine_limit)" -gt $((limit + limit / 4))
fi

check probe-loads insmod /run/modules/alias_probe.ko
check scan force scan
check aliases-hold grep -q '^live 1 stale 0 ' $state
check pointer-blocks-a-page test "$(statistic blocked_pages)" -gt 0

# The page allocator tries the highest zone first, so the suites' pointers lie up there too.
if [ "${2-}" = plugged ]; then
	check slabs-use-it object_lies_beyond_a_tib
	check huge-pages-come-and-go resizes_huge_pages_during_scans
	check scan-reads-it passes temporal_scanning
	check scan-tracks-it passes temporal_races
fi
finish
