#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# slab-debug.sh all|named|off: what slab_debug= finds, and what its reports show.
. ../../common/ktap.sh

slip() {
	dmesg -C
	insmod /run/modules/slips.ko mistake="$1" && rmmod slips
}

not() {
	! "$@"
}

# has_flags CACHE DIGITS: its F, Z, P and U.
has_flags() {
	[ "$(cd "/sys/kernel/slab/$1" && cat sanity_checks red_zone poison store_user | tr -d '\n')" = "$2" ]
}

# begins_with EVENT FUNCTION: the first frame of that backtrace.
begins_with() {
	dmesg -t | grep -A1 -E "^$1 by task [0-9]+ on CPU 0, [0-9]+ ms ago:" | grep -q "^ $2+"
}

all_are_valid() {
	for cache in /sys/kernel/slab/*/validate; do
		echo 1 >"$cache" || return
	done
	not logged '^ironheap: '
}

red_zone='^ironheap: overwritten red zone in cache kmalloc-.*128 at offset'

check nothing-at-boot not logged '^ironheap: '
case $1 in
all)
	check flags has_flags kmalloc-128 1111
	check constructed-objects-are-not-poisoned has_flags shmem_inode_cache 1101
	;;
named)
	check unknown-letter logged "^Ironheap ignores 'x' in slab_debug"
	check first-block has_flags kmalloc-128 0101
	check prefix has_flags names_cache 1010
	check others has_flags kmalloc-256 0000
	;;
off)
	check flags has_flags kmalloc-128 0000
	;;
esac

slip none
check correct-use not logged '^ironheap: '

slip double-free
check double-free logged '^ironheap: double free .* caller slips_free_again\+'
if [ "$1" = off ]; then
	check no-owners not logged '^(Allocated|Freed) by'
else
	check allocated begins_with Allocated slips_allocate
	check first-freed begins_with Freed slips_free
	slip past-the-slot
	check past-the-slot logged "$red_zone 128: .* caller slips_free\+"
	check past-the-slot.allocated begins_with Allocated slips_allocate
fi

slip past-the-request
if [ "$1" != off ]; then
	check past-the-request logged "$red_zone 100: "
else
	check past-the-request-is-not-seen not logged '^ironheap: '
fi

traces=/sys/kernel/debug/slab/kmalloc-128

# leads_with FILE REGEX: its first entry, whose lines are joined by semicolons.
leads_with() {
	sed '/^$/q' "$traces/$1" | tr '\n' ';' | grep -Eq "$2"
}

insmod /run/modules/slips.ko leaks=5000
if [ "$1" = off ]; then
	check no-traces test ! -e $traces
else
	site='slips_allocate\+0x[0-9a-f/x]+ \[slips\]'
	check alloc-traces leads_with alloc_traces \
		"^   5000 $site waste=140000/28 age=[0-9]+/[0-9]+/[0-9]+ pid=[0-9]+;        $site;        slips_leak\+"
	check never-freed grep -Eq '^ +[0-9]+ <not-available> age=0 pid=0$' $traces/free_traces
	# Only where a freed slot is used again at once.
	grep -qsvx off /sys/kernel/ironheap/temporal ||
		check free-traces grep -Eq '^ +[0-9]{2} slips_free\+' $traces/free_traces
fi
rmmod slips

dmesg -C
check load make_files /dev/shm/many 1000
rm -r /dev/shm/many
check validate all_are_valid
finish
