#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest: the time and the pause of the temporal layer's scan, after boot and
# with many files. Under --icount a nanosecond is an instruction.
#
#   cargo xtask run --profile temporal --icount --memory 10G -- sh tests/bench/scan.sh
set -eu

statistics=/sys/kernel/ironheap/temporal
force=/sys/kernel/debug/ironheap_temporal/scan

measure() {
	start=$(date +%s%N)
	echo >"$force"
	took=$(($(date +%s%N) - start))
	bytes=$(cat "${statistics}_last_scan_bytes")
	echo "$1: $((bytes >> 20)) MiB in $took ns, $((took / (bytes >> 20))) ns a MiB," \
		"with a pause of $(cat "${statistics}_last_pause_ns") ns"
}

if [ ! -e "$force" ]; then
	echo "scan.sh: temporal safety is off in this kernel" >&2
	exit 1
fi
measure "after boot"
cd /dev/shm
seq 100000 | xargs touch
measure "with 100,000 files"
