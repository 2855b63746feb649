#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# /sys/kernel/slab agrees with /proc/slabinfo, and Linux's slabinfo tool can use it.
. ../../common/ktap.sh

top=/sys/kernel/slab
inodes=$top/shmem_inode_cache
slabinfo=$TEST_PROGRAMS/slabinfo
count=2000

# number FILE: the total, without the nodes' shares.
number() {
	cut -d' ' -f1 "$1"
}

# The size of a slot, the slots of a slab, and its pages.
shapes_agree() {
	tail -n +3 /proc/slabinfo | while read -r name _ _ size slots pages _; do
		read -r our_size <"$top/$name/slab_size"
		read -r our_slots <"$top/$name/objs_per_slab"
		read -r order <"$top/$name/order"
		[ "$our_size $our_slots $((1 << order))" = "$size $slots $pages" ] || {
			echo "# $name"
			exit 1
		}
	done
}

nodes_add_up() {
	awk -F'[ =]' '{ exit !(NF == 5 && $2 $4 == "N0N1" && $1 == $3 + $5) }' $inodes/slabs
}

# prints REGEX ARGUMENTS...
prints() {
	pattern=$1
	shift
	"$slabinfo" "$@" >/dev/shm/output && grep -Eq "$pattern" /dev/shm/output
}

refuses() {
	! echo "$1" 2>/dev/null >"$2"
}

shrinks() {
	"$slabinfo" -s shmem_inode_cache && [ "$(number $inodes/slabs)" -lt $((slabs / 2)) ]
}

check shapes shapes_agree
before=$(number $inodes/objects)
for cpu in 0 1; do
	taskset -c $cpu sh -c ". ../../common/ktap.sh >/dev/null; make_files /dev/shm/many/$cpu $((count / 2))"
done
slabs=$(number $inodes/slabs)
check objects test "$(number $inodes/objects)" -ge $((before + count))
check nodes nodes_add_up
check partial test "$(number $inodes/partial)" -lt $((slabs / 2))

check tool.list prints '^shmem_inode_cache +[0-9]{4} '
check tool.report prints 'Slabcache: shmem_inode_cache' -r shmem_inode_cache
check tool.aliases prints '^:[-0-9]+ +<- [^ ]+ [^ ]+' -a
check tool.totals prints 'Slabcache Totals' -T
check tool.nodes prints '^shmem_inode_cache( +[0-9]+){2}' -n
check tool.validate "$slabinfo" -v
rm -r /dev/shm/many
check tool.shrink eventually shrinks
check bad-value refuses 2 $inodes/shrink

finish
