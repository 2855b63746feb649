#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest: times null ioctls while five modules move, and the mover's share of that.
set -eu

# About twenty periods of 20 ms, when instructions are counted.
count=$((1000000 * ${BENCH_SCALE:-1}))

insmod /run/modules/null_ioctl.ko
modprobe -a e1000e nvme fuse
mover=$(grep -lsx ironheap_move /proc/[0-9]*/comm | cut -d / -f 3)

"$BENCH_PROGRAMS/ioctls" $((count / 10)) >/dev/null
readings=$("$BENCH_PROGRAMS/ioctls" $count ${mover:+"$mover"})

for row; do
	case $row in
	null_ioctl) time=${readings% *} ;;
	mover) time=${readings#* } ;;
	*) echo "$row: no such row" >&2 && exit 1 ;;
	esac
	printf '%s %d.%03d\n' "$row" $((time / count)) $((time % count * 1000 / count))
done
