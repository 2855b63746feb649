#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Protected memory grows without 2 MiB in a row, fails cleanly without memory, and is charged.
. ../../common/ktap.sh

fail=/sys/kernel/debug/fail_page_alloc
group=/sys/fs/cgroup/holder

protected_bytes() {
	cat /sys/kernel/ironheap/ksmap_bytes
}

# hold COUNT [ORDER]: keeps that many group lists of 512 KiB at once, while page
# allocations of ORDER and above fail.
hold() {
	echo "${2:-11}" >$fail/min-order
	"$TEST_PROGRAMS/credentials" hold-groups "$1"
}

grows_from_single_pages() {
	before=$(protected_bytes)
	hold 16 9 && [ "$(protected_bytes)" -ge $((before + 4194304)) ] && [ "$(cat $fail/times)" -lt 100000 ]
}

is_charged() (
	mkdir $group && echo 0 >$group/cgroup.procs && hold 8 &&
		[ "$(cat $group/memory.peak)" -ge 4194304 ]
)

fails_cleanly() {
	echo Y >$fail/task-filter
	echo 0 >$fail/min-order
	"$TEST_PROGRAMS/credentials" exhaust-groups
}

echo +memory >/sys/fs/cgroup/cgroup.subtree_control
echo N >$fail/ignore-gfp-wait
echo 0 >$fail/verbose
echo 11 >$fail/min-order
echo 100000 >$fail/times
echo 100 >$fail/probability
check grows-from-single-pages grows_from_single_pages
check charged is_charged
check fails-cleanly fails_cleanly
echo 0 >$fail/probability
check recovers hold 24
finish
