#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# /proc/slabinfo, slabtop and the Slab: line follow what is allocated.
. ../../common/ktap.sh

count=5000

inodes() {
	field shmem_inode_cache /proc/slabinfo
}

# Sixteen columns, no more active objects than objects, and objects that fit their slab.
rows_are_consistent() {
	awk 'NR > 2 && (NF != 16 || $2 > $3 || $4 * $5 > $6 * 4096) { print "# " $0; bad = 1 }
	     END { exit bad || NR < 20 }' /proc/slabinfo
}

inodes_were_freed() {
	[ "$(inodes)" -lt $((inodes_before + count / 2)) ]
}

check header grep -qx 'slabinfo - version: 2.1' /proc/slabinfo
check rows rows_are_consistent
check kmalloc-caches grep -q '^kmalloc-64 ' /proc/slabinfo

inodes_before=$(inodes)
kib_before=$(field Slab: /proc/meminfo)
make_files /dev/shm/many $count
# Objects that a CPU had cached may have counted as active already.
check objects-rise test "$(inodes)" -ge $((inodes_before + count * 9 / 10))
check meminfo-rises test "$(field Slab: /proc/meminfo)" -ge $((kib_before + count / 2))
check slabtop sh -c "slabtop -o -s c | grep -Eq '^ *[0-9]{4,} .* shmem_inode_cache'"
rm -r /dev/shm/many
check objects-fall eventually inodes_were_freed
finish
