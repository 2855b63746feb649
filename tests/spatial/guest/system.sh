#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# system.sh on|off: what the layer shows of itself, and what it does for modules from outside
# the tree. It needs ironheap.temporal=off.
. ../../common/ktap.sh

state=$1
files=/sys/kernel/ironheap
count=2000

# exactly_if_on COMMAND...
exactly_if_on() {
	if "$@"; then [ "$state" = on ]; else [ "$state" = off ]; fi
}

objects() {
	cat $files/spatial_objects >/dev/shm/objects && field "$1" /dev/shm/objects
}

is_only_for_root() {
	[ "$(stat -c %a "$files/$1")" = 400 ]
}

no_cache_is_merged() {
	[ -z "$(find /sys/kernel/slab -maxdepth 1 -type l)" ]
}

cache_names() {
	awk 'NR > 2 { print $1 }' /proc/slabinfo | sort
}

# Sixteen columns, and no more active objects than objects.
rows_are_consistent() {
	awk 'NR > 2 && (NF != 16 || $2 > $3) { print "# " $0; bad = 1 }
	     END { exit bad || NR < 20 }' /proc/slabinfo
}

# kept_apart MODULE PAIR
kept_apart() {
	if [ "$state" = on ]; then logged "^$1: $2: apart\$"; else logged "^$1: $2: together\$"; fi
}

check shows-its-state grep -qx "$state" $files/spatial
check shows-its-guards grep -qx "$state" $files/spatial_guards
check says-so-at-boot exactly_if_on logged '^Ironheap spatial: partitions by type$'
check has-page-tables exactly_if_on test "$(cat $files/spatial_table_bytes)" -gt 0
for file in spatial_objects spatial_table_bytes; do
	check "$file.only-for-root" is_only_for_root $file
done
for counter in overwritten_canary out_of_bounds; do
	check "$counter.is-zero" grep -qx 0 $files/violations/$counter
done

for kind in named typed untyped; do
	check "counts-$kind" exactly_if_on test "$(objects $kind)" -gt 0
done
named=$(objects named)
make_files /dev/shm/many $count
check count-follows-files exactly_if_on test "$(objects named)" -ge $((named + count))
check merges-no-cache exactly_if_on no_cache_is_merged

names=$(cache_names)
check c.loads insmod /run/modules/c_kinds.ko
check c.data-and-pointer kept_apart c_kinds 'data and pointer'
check c.fixed-and-variable kept_apart c_kinds 'fixed and variable'
check rust.loads insmod /run/modules/rust_kinds.ko
check rust.data-and-pointer kept_apart rust_kinds 'data and pointer'
check rust.data-and-function kept_apart rust_kinds 'data and function'
check rust.box-and-vector-of-data kept_apart rust_kinds 'box and vector of data'
check rust.box-and-vector-of-pointers kept_apart rust_kinds 'box and vector of pointers'
check rust.two-vectors kept_apart rust_kinds 'two vectors'

check slabinfo.rows rows_are_consistent
check slabinfo.names-are-unique test -z "$(cache_names | uniq -d)"
check slabinfo.no-new-lines test "$(cache_names)" = "$names"
check slabinfo.one-line-for-a-size test "$(grep -c '^kmalloc-64' /proc/slabinfo)" = 1
finish
