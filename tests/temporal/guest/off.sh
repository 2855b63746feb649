#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# off.sh chosen|refused: the layer is off, claims nothing and costs no SMAP.
. ../../common/ktap.sh
. ./controls.sh

# The suite's stale pointers do reach newer objects, which shows that it can fail.
reuse_is_seen() {
	run_suites 'temporal_reuse.stale_*' && logged 'Expected reached == 0' &&
		logged '^ *not ok 1 an object of the same cache' &&
		logged '^ *not ok 2 an object of another cache' &&
		logged '^ *not ok 5 large kmalloc after large kmalloc'
}

# fails CASE: for what it has seen, as none of these asks whether the layer is on.
fails() {
	logged "^ *not ok [0-9]+ $1\$"
}

check shows-off grep -qx off /sys/kernel/ironheap/temporal
check no-controls test ! -e /sys/kernel/debug/ironheap_temporal
check keeps-smap grep -qw smap /proc/cpuinfo
if [ "$1" = refused ]; then
	check says-why logged '^Ironheap temporal is off: .'
else
	check reuse-is-seen reuse_is_seen
	check wiping-suite-runs run_suites temporal_wiping
	for name in free_wipes_at_once large_object_begins_and_ends_as_zeros new_object_shows_nothing_old \
		late_reader_may_write_to_a_typesafe_object write_is_reported_as_the_slot_is_handed_out \
		write_is_reported_as_the_slab_is_released; do
		check "control.$name" fails $name
	done
fi
finish
