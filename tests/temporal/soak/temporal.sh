#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# temporal.sh DIVISOR SECONDS: soak.sh for that part of the time. The windows must
# have gone round meanwhile, and what waits for them must be within bounds.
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

waiting_is_bounded() {
	[ $(($(statistic quarantine_bytes) + $(statistic dead_bytes))) -le $(($(field MemTotal: /proc/meminfo) * 1024 / 16)) ]
}

check soak soak 3>&2
echo "  $(statistic rotations) rotations, $(statistic scans) scans, $(statistic blocked_pages) blocked pages;" \
	"the longest pause was $(($(statistic longest_pause_ns) / 1000000)) ms" >&2
check rotations test "$(statistic rotations)" -ge $((seconds / 3))
check scans test "$(statistic scans)" -gt 0
check waiting-is-bounded eventually waiting_is_bounded
finish
