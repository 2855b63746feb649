#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# kmemleak finds nothing after boot, and does find what a module leaks.
. ../../common/ktap.sh

kmemleak=/sys/kernel/debug/kmemleak

# An object is reported once it is five seconds old and two scans saw it unchanged.
scan() {
	sleep 6
	echo scan >$kmemleak && echo scan >$kmemleak && cat $kmemleak >/dev/shm/leaks
}

finds_nothing() {
	scan && ! grep -m 30 . /dev/shm/leaks
}

finds_the_leak() {
	insmod /run/modules/leak.ko && scan && grep -q 'leak_objects.*\[leak\]' /dev/shm/leaks
}

check nothing-after-boot finds_nothing
check a-real-leak finds_the_leak
finish
