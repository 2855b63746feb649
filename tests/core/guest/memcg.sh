#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Slab objects are charged to a memory cgroup, uncharged, and held to its limit.
. ../../common/ktap.sh

group=/sys/fs/cgroup/test
count=4000
# An inode and a dentry come to more than this.
bytes_per_file=512
limit=$((8 << 20))

in_group() (
	echo 0 >$group/cgroup.procs && "$@"
)

slab_is_uncharged() {
	[ "$(field slab $group/memory.stat)" -lt $((count * bytes_per_file / 4)) ]
}

slab_is_charged() {
	[ "$(field slab $group/memory.stat)" -ge "$1" ]
}

echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir $group

in_group make_files /dev/shm/charged $count
check charged eventually slab_is_charged $((count * bytes_per_file))
rm -r /dev/shm/charged
check uncharged eventually slab_is_uncharged

echo $limit >$group/memory.max
in_group make_files /dev/shm/limited $((2 * limit / bytes_per_file)) 2>/dev/null
check limit-stops-allocation test $? -ne 0
check limit-was-reached test "$(field max $group/memory.events)" -gt 0
check slab-filled-it eventually slab_is_charged $((limit / 2))
check limit-holds test "$(cat $group/memory.current)" -le $((limit + (1 << 20)))

check removal-with-live-objects rmdir $group
check free-after-removal rm -r /dev/shm/limited
finish
