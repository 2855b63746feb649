#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck source-path=SCRIPTDIR/..
# The layers survive a suspend. Hibernation is refused with ksmap, and works without.
. ./ktap.sh
. ./full/layers.sh
. ./full/state.sh

# 9p does not come back from a suspend, so all that follows is busybox's.
PATH=/run/xtask/bin

hibernation_is_refused() {
	! echo disk >/sys/power/state && logged 'refused: the image would expose the protected domain'
}

# It writes the image, reads it back and jumps into it, without a power cycle.
hibernates() {
	mkswap /dev/nvme0n1 && swapon /dev/nvme0n1 && echo /dev/nvme0n1 >/sys/power/resume &&
		echo test_resume >/sys/power/disk && echo disk >/sys/power/state &&
		logged 'Image successfully loaded' && swapoff /dev/nvme0n1
}

suspends() {
	echo deep >/sys/power/mem_sleep && echo mem >/sys/power/state &&
		logged 'Waking up from system sleep state S3'
}

disk_works() {
	head -c 65536 /dev/urandom >/dev/shm/data &&
		dd if=/dev/shm/data of=/dev/nvme0n1 bs=64K oflag=direct &&
		dd if=/dev/nvme0n1 bs=64K count=1 iflag=direct | cmp - /dev/shm/data
}

check_after() {
	check_layers "$1"
	check "$1.progress" layers_make_progress
	check "$1.disk" disk_works
}

check disk-appears eventually sh -c '/sbin/modprobe nvme && test -b /dev/nvme0n1'
check_layers boot
check_state
if [ "$(mode ksmap)" = off ]; then
	check hibernates hibernates
	check_after hibernated
else
	check hibernation-is-refused hibernation_is_refused
fi
check alarm insmod /run/modules/alarm.ko
check suspends suspends
check_after resumed
finish
