#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a fresh guest: reports slab memory. Nothing is shrunk or dropped first,
# since what an allocator keeps cached is part of what it costs.
set -eu

report_slab() {
	# Lets the frees that wait for RCU happen.
	sleep 0.5
	while read -r field kib _; do
		if [ "$field" = Slab: ]; then
			echo "$1 $kib"
		fi
	done </proc/meminfo
}

report_slab after_boot

files=$(mktemp -d)
mount -t tmpfs -o nr_inodes=0 bench "$files"
cd "$files"
"$BENCH_PROGRAMS/create_files" 200000
report_slab tmpfs_200k_files
