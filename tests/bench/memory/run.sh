#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a fresh guest: reports slab memory. Nothing is shrunk or dropped first,
# since what an allocator keeps cached is part of what it costs.
set -eu

bench=${0%run.sh}..
# shellcheck source=../common/workload.sh
. "$bench/common/workload.sh"
# shellcheck source=../apps/choose.sh
. "$bench/apps/choose.sh"

wanted=" $* "

is_wanted() {
	case $wanted in
	*" $1 "*) ;;
	*) return 1 ;;
	esac
}

# Prints those of the row and its two parts that were asked for.
print_reading() {
	# shellcheck disable=SC2086 # Three numbers.
	set -- $reading
	for name in "$row" "${row}_metadata" "${row}_quarantine"; do
		! is_wanted "$name" || echo "$name $1"
		shift
	done
}

read_at_rest() {
	# Lets the frees that wait for RCU happen.
	sleep 0.5
	reading=$("$BENCH_PROGRAMS/peak")
}

create_files() {
	files=$(mktemp -d)
	mount -t tmpfs -o nr_inodes=0 bench "$files"
	(cd "$files" && "$BENCH_PROGRAMS/create_files" 200000)
}

read_peak() {
	use_meter peak
	prepare
	load $((operations * scale))
}

# Only a new boot is sure to be rid of a workload's sockets, dentries and cached slabs.
claim_guest() {
	mkdir /dev/shm/memory-suite 2>/dev/null ||
		fail "another workload has run in this guest: give each a boot of its own"
}

measure_row() {
	[ "$row" = after_boot ] || claim_guest
	case $row in
	after_boot) read_at_rest ;;
	tmpfs_200k_files)
		create_files
		read_at_rest
		;;
	hackbench_peak)
		tasks=process channel=sockets
		# shellcheck source=../hackbench/messages.sh
		. "$bench/hackbench/messages.sh"
		read_peak
		;;
	*_peak)
		choose_app "${row%_peak}"
		read_peak
		;;
	*) fail "no such row: see configs/suites/memory.toml" ;;
	esac
	print_reading
}

# A part stands for its row. Each row is measured once, and after_boot first.
rows=
for name; do
	name=${name%_metadata}
	name=${name%_quarantine}
	case "$rows " in
	*" $name "*) ;;
	*) [ "$name" = after_boot ] && rows=" $name$rows" || rows="$rows $name" ;;
	esac
done
# shellcheck disable=SC2086 # One row a word.
for_each_row measure_row $rows
