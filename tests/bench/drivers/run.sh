#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest: times the named applications over real drivers.
set -eu

bench=${0%run.sh}..
# shellcheck source=../common/workload.sh
. "$bench/common/workload.sh"

# The root's /tmp becomes a new file system on the NVMe disk, until the row ends.
use_disk() {
	modprobe -a nvme crc32c_generic ext4
	wait_for test -b /dev/nvme0n1
	# No thread must go on initialising it during the measurement.
	mkfs.ext4 -qF -E lazy_itable_init=0,lazy_journal_init=0 /dev/nvme0n1
	mount /dev/nvme0n1 "$root/tmp"
	trap 'umount "$root/tmp"' EXIT
}

wait_for() {
	for _ in $(seq 300); do
		! "$@" || return 0
		sleep 0.1
	done
	fail "gave up waiting for: $*"
}

# shellcheck source=/dev/null
time_row() {
	case $row in
	web) . "$bench/drivers/web.sh" ;;
	sqlite) . "$bench/apps/sqlite.sh" && use_disk ;;
	fio) . "$bench/drivers/fio.sh" && use_disk ;;
	*) fail "no such row: see the suite's file in configs/suites/" ;;
	esac
	time_workload
}

use_meter busywatch
# The meter's own output must not go through the drivers.
output=$root/output
for_each_row time_row "$@"
