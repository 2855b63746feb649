#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# lists.sh SECONDS: stress-ng on every converted list at once. Afterwards, no
# more magazines may be held than before.
. ../../common/ktap.sh

# Sets $held, without a fork: that would have magazines of its own.
count_held() {
	held=0
	while read -r name count; do
		case $name in
		listed | reserved | retired) held=$((held + count)) ;;
		esac
	done </sys/kernel/debug/ironheap_lists
}

stress() {
	stress-ng --timeout "$1" --temp-path /dev/shm --verify --msg 1 --mq 1 --epoll 1 --fork 1 \
		--mmap 1 --mmap-bytes 8M --key 1 --timerfd 1 --timerfd-freq 100
}

nothing_left() {
	count_held
	echo "# $held magazines held, and $before before"
	[ "$held" -le "$before" ]
}

# The first run makes what lasts, such as root's own keyrings.
check warm-up stress 2
sleep 5
count_held
before=$held

check stress-ng stress "$1"
check no-magazine-left eventually nothing_left
finish
