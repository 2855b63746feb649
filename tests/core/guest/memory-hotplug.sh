#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Memory blocks go offline and come back, with slab in use throughout.
. ../../common/ktap.sh

total() {
	field MemTotal: /proc/meminfo
}

before=$(total)
make_files /dev/shm/before 2000
offline=
for block in /sys/devices/system/memory/memory*; do
	if grep -q '^Movable' "$block/valid_zones" && echo offline >"$block/state"; then
		offline="$offline $block"
	fi
done
check offline test "$(total)" -lt "$before"
check allocation-while-offline make_files /dev/shm/during 2000

# As ordinary memory, so that slabs can come from it.
for block in $offline; do
	echo online_kernel >"$block/state"
done
check online test "$(total)" -eq "$before"
check allocation-afterwards make_files /dev/shm/after 2000
check free rm -r /dev/shm/before /dev/shm/during /dev/shm/after
finish
