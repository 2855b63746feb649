#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# memory.sh MOVES: so many moves take no more memory than a few.
. ../../common/ktap.sh
. ./controls.sh

moves=$1

# Each byte is a write of its own, and each write a move.
force_moves() {
	before=$(statistic moves)
	dd if=/dev/zero of=$controls/move bs=1 count="$1" status=none &&
		statistic_is moves -ge $((before + $1))
}

# In KiB. A leak of one page table in a hundred moves would show.
used() {
	sync
	echo 3 >/proc/sys/vm/drop_caches
	echo $(($(field MemTotal: /proc/meminfo) - $(field MemFree: /proc/meminfo)))
}

is_flat() {
	now=$(used)
	echo "# $first KiB, then $now KiB"
	[ $((now - first)) -lt 4000 ]
}

check module-loads modprobe dummy
check first-moves force_moves 100
first=$(used)
tables=$(statistic table_bytes)
check many-moves force_moves "$moves"
check memory-is-flat eventually is_flat
check tables-are-flat statistic_is table_bytes -le $((tables + 16 * 4096))
finish
