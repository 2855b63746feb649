#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# full.sh SECONDS: starts the devices, and runs legs.sh in a root of its own in memory.
# While allocations fail, opening the host's files over 9p fails too, in any process.
. ../../common/ktap.sh >/dev/null
. ../../rerand/guest/loads.sh
. ../../bench/common/root.sh
set -e

start_devices >&2
make_root
copy_programs awk cat cmp cp cut date dd fsck.ext4 grep hackbench ip mkdir mkfs.ext4 mount nsenter pgrep \
	rm rmdir sed seq sh sleep stress-ng tail taskset touch umount wc "$TEST_PROGRAMS/datagrams"
mkdir -p "$root$disk"
(cd ../.. && cp --parents common/*.sh rerand/guest/*.sh system/soak/legs.sh "$root")
for folder in /dev /proc /sys /run/netns; do
	mkdir -p "$root$folder"
	mount --rbind $folder "$root$folder"
done
# shellcheck disable=SC2016 # For the inner shell.
exec_in_root sh -c 'cd /system/soak && TEST_PROGRAMS=/bin exec sh legs.sh "$0"' "$1"
