#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck source-path=SCRIPTDIR/..
# Under ironheap.on_violation=warn, a caller that was refused fails, leaks, or goes no further.
. ../../common/ktap.sh

# ends COMMAND...: the task may keep its locks, and so never be reaped.
ends() {
	dmesg -C
	"$@" >/dev/shm/said 2>&1 &
	eventually logged '^kernel BUG at ' && sleep 1 && ! grep 'went on' /dev/shm/said
}

get_dead() {
	echo 1 >"/sys/kernel/debug/get_dead_$1" && echo 'went on'
}

check loads insmod /run/modules/overwriter.ko
for name in epoll_entry epoll_idle_entry epoll_head message timer; do
	check $name "$TEST_PROGRAMS/refusals" $name
done
for kind in cred groups; do
	check "get-dead-$kind" ends get_dead $kind
done
for name in receiver anon_vma; do
	check $name ends "$TEST_PROGRAMS/refusals" $name
done
finish
