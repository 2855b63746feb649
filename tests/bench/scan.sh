#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest: the pause of the temporal layer's scan, after boot and with many
# files. Under --icount a nanosecond is an instruction.
#
#   cargo xtask run --profile temporal --icount --memory 10G -- sh tests/bench/scan.sh
set -eu

statistics=/sys/kernel/ironheap/temporal
force=/sys/kernel/debug/ironheap_temporal/scan

measure() {
	echo >"$force"
	bytes=$(cat "${statistics}_last_scan_bytes")
	pause=$(cat "${statistics}_last_pause_ns")
	echo "$1: $((bytes >> 20)) MiB in $pause ns, $((pause * 1024 / (bytes >> 10))) ns a MiB"
}

if [ ! -e "$force" ]; then
	echo "scan.sh: temporal safety is off in this kernel" >&2
	exit 1
fi
measure "after boot"
cd /dev/shm
seq 100000 | xargs touch
measure "with 100,000 files"
