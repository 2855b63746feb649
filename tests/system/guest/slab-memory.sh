#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Live and dead objects are told apart, and /proc/slabmem accounts for all of Slab:.
. ../../common/ktap.sh

# column ROW NUMBER
column() {
	awk -v row="$1" -v number="$2" '$1 == row { print $number }' /proc/slabmem
}

# Both are read by one program, so that little is allocated in between.
adds_up() {
	echo 1 >/proc/sys/vm/stat_refresh
	awk '$1 == "Slab:" { slab = $2 }
	     $1 == "[total]" { total = $2; next }
	     FILENAME ~ /slabmem/ { rows += $2 }
	     END { print "# Slab: " slab ", total " total ", rows " rows
	           exit rows != total || (slab - total) ^ 2 > 128 ^ 2 }' /proc/meminfo /proc/slabmem
}

check adds-up-after-boot eventually adds_up
insmod /run/modules/specimens.ko
check slabinfo-has-the-live test "$(field specimen /proc/slabinfo)" = 1000
check sysfs-has-the-live grep -qx 1000 /sys/kernel/slab/specimen/objects
check sysfs-has-the-dead grep -qx 300 /sys/kernel/slab/specimen/objects_dead
check slabmem-has-both test "$(column specimen 7) $(column specimen 8)" = "1000 300"
check and-their-sizes test "$(column specimen 3) $(column specimen 4)" = "195 58"
check large-objects test "$(column '[kmalloc-large]' 2)" -ge 32

inodes=$(field shmem_inode_cache /proc/slabinfo)
make_files /dev/shm/many 3000
check adds-up-under-load eventually adds_up
# Those that stay keep the others' slabs.
rm /dev/shm/many/*[1-9]

only_a_tenth_is_active() {
	[ "$(field shmem_inode_cache /proc/slabinfo)" -le $((inodes + 310)) ]
}
check freed-objects-are-not-active eventually only_a_tenth_is_active
check adds-up-after-frees eventually adds_up
for step in rotate scan rotate rotate; do
	echo 1 >/sys/kernel/debug/ironheap_temporal/$step
done
check a-scan-changes-no-live-count only_a_tenth_is_active
check adds-up-after-a-scan eventually adds_up
finish
