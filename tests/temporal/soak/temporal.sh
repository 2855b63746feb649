#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# temporal.sh DIVISOR SECONDS: soak.sh for that part of the time. There must have been
# rotations and scans meanwhile, and what waits for them must be within bounds.
. ../../common/ktap.sh
. ../guest/controls.sh

seconds=$((($2 + $1 - 1) / $1))
results=/dev/shm/soak.ktap

soak() {
	# `check` has joined standard error to the results.
	sh ../../common/soak.sh $seconds >$results 2>&3
	sed 's/^/# /' $results
	grep -q '^1\.\.' $results && ! grep -q '^not ok' $results
}

# The budgets are 3/256 of memory with the spares, and 17/64 of the live slabs. What is left of
# their half is for the slots that pointers hold.
waiting_is_bounded() {
	waiting=$((($(statistic quarantine_bytes) + $(statistic dead_bytes) + $(statistic history_bytes)) >> 10))
	live=$(($(field Slab: /proc/meminfo) - waiting))
	echo "# $waiting KiB wait beside $live KiB of live slabs"
	[ $waiting -le $(($(field MemTotal: /proc/meminfo) / 64 + live / 2)) ]
}

check soak soak 3>&2
echo "  $(statistic rotations) rotations, $(statistic scans) scans, $(statistic blocked_pages) blocked pages;" \
	"the longest pause was $(($(statistic longest_pause_ns) / 1000)) us" >&2
check rotations test "$(statistic rotations)" -ge $((seconds / 3))
check scans test "$(statistic scans)" -gt 0
check waiting-is-bounded eventually waiting_is_bounded
finish
