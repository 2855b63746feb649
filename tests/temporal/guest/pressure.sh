#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Dead memory comes back before anyone is killed for the lack of it. Each case needs 16 MiB
# more than there is without that. It needs ironheap.temporal_quarantine=64M. Sizes are in KiB.
. ../../common/ktap.sh
. ./controls.sh
. ./holes.sh

caches="0 1 2"
# Of the 48 MiB that those caches take.
margin=$((32 << 10))

available() {
	field MemAvailable: /proc/meminfo
}

kills() {
	field oom_kill /proc/vmstat
}

thin() {
	for cache in $caches; do
		holes thin "$cache" || return
	done
}

# without_a_kill COMMAND...
without_a_kill() {
	before=$(kills)
	"$@" && [ "$(kills)" = "$before" ]
}

# is_killed COMMAND...
is_killed() {
	(echo 1000 >/proc/self/oom_score_adj && "$@")
	[ $? = 137 ]
}

# As each free leaves a slab with a live object, only scans can make room.
sieve_repeatedly() {
	for _ in 1 2; do
		holes sieve 0 || return
	done
}

insmod /run/modules/holes.ko
echo 1 >/proc/sys/vm/overcommit_memory
force scan
wanted=$(($(available) - margin))

# A scan leaves one object in 128, and after that the slabs hold free slots and dead ones.
check makes-holes thin
force scan
release
check holes-take-memory test "$(available)" -lt $wanted
check scan-gives-holes-back without_a_kill use_memory $wanted

force scan
for cache in $caches; do
	holes flood "$cache"
done
check quarantine-takes-memory test "$(statistic quarantine_bytes)" -gt $((margin << 10))
check rotation-gives-it-back without_a_kill use_memory $wanted

force scan
mkdir /dev/shm/ballast && mount -t tmpfs -o size=100% ballast /dev/shm/ballast
check fills-memory dd if=/dev/zero of=/dev/shm/ballast/file bs=1M count=$((($(available) >> 10) - 16)) status=none
check allocations-reuse-dead-slots without_a_kill sieve_repeatedly
umount /dev/shm/ballast

check killer-still-acts is_killed use_memory $((2 * $(field MemTotal: /proc/meminfo)))
# Each scan now gives something back, which must not put the kill off for ever.
(while :; do ls -R /sys/devices >/dev/null; done) &
churner=$!
check killer-acts-beside-churn is_killed use_memory $((2 * $(field MemTotal: /proc/meminfo)))
kill $churner
finish
