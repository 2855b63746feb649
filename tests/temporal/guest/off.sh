#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# off.sh chosen|refused: the layer is off, claims nothing and costs no SMAP.
. ../../common/ktap.sh

# The suite's stale pointers do reach newer objects, which shows that it can fail.
reuse_is_seen() {
	dmesg -C
	modprobe ironheap_kunit && logged 'Expected reached == 0' &&
		logged '^ *not ok 1 an object of the same cache' &&
		logged '^ *not ok 2 an object of another cache' &&
		logged '^ *not ok 5 large kmalloc after large kmalloc'
}

check shows-off grep -qx off /sys/kernel/ironheap/temporal
check no-controls test ! -e /sys/kernel/debug/ironheap_temporal
check keeps-smap grep -qw smap /proc/cpuinfo
if [ "$1" = refused ]; then
	check says-why logged '^Ironheap temporal is off: .'
else
	check reuse-is-seen reuse_is_seen
fi
finish
