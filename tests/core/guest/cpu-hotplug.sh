#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# CPUs go and come while hackbench allocates on all of them.
. ../../common/ktap.sh

cpus=/sys/devices/system/cpu

# switch STATE EXPECTED_ONLINE
switch() {
	for cpu in 1 2 3; do
		echo "$1" >$cpus/cpu$cpu/online || return
	done
	[ "$(cat $cpus/online)" = "$2" ]
}

until [ -e /dev/shm/stop ]; do
	hackbench --groups 1 --fds 4 --loops 50 >/dev/null || exit
done &
load=$!

for round in 1 2 3 4; do
	check offline-$round switch 0 0
	check online-$round switch 1 0-3
done
touch /dev/shm/stop
check load-survives wait $load
finish
