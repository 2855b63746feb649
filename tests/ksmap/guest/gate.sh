# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Sourced in a guest that would not isolate page tables by itself: which gate it has.

has_pti() {
	grep -qw pti /proc/cpuinfo
}

lacks_pti() {
	! has_pti
}

# check_gate smap|pks|private, or check_gate off REASON
check_gate() {
	check gate grep -qx "$1" /sys/kernel/ironheap/ksmap_gate
	if [ "$1" = smap ]; then
		check pti-forced has_pti
	else
		check pti-not-forced lacks_pti
	fi
	if [ "$1" = off ]; then
		check says-why logged "^Ironheap ksmap is off: $2"
	fi
}
