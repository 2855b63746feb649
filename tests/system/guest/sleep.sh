#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The layers survive hibernation and a suspend. ksmap refuses the first while it hides objects.

# 9p does not come back from a suspend, and even closing one of its files would then hang.
if [ "$PATH" != /run/xtask/bin ]; then
	cd ../.. && cp --parents common/ktap.sh system/guest/*.sh /dev/shm && cd /dev/shm/system/guest || exit
	PATH=/run/xtask/bin
	exec sh sleep.sh
fi
. ../../common/ktap.sh
. ./layers.sh
. ./state.sh

logged() {
	dmesg | grep -q "$1"
}

hibernation_is_refused() {
	! echo disk >/sys/power/state && logged 'hidden objects'
}

# It writes the image, reads it back and jumps into it, without a power cycle. So the log
# is the image's, and knows nothing of the writing.
hibernates() {
	dmesg -c >/dev/null
	mkswap /dev/vda && swapon /dev/vda && echo /dev/vda >/sys/power/resume &&
		echo test_resume >/sys/power/disk && echo disk >/sys/power/state &&
		logged 'hibernation exit' && ! logged 'Image saving' && swapoff /dev/vda
}

suspends() {
	echo deep >/sys/power/mem_sleep && echo mem >/sys/power/state &&
		logged 'Waking up from system sleep state S3'
}

disk_works() {
	head -c 65536 /dev/urandom >/dev/shm/data &&
		dd if=/dev/shm/data of=/dev/vda bs=64K oflag=direct &&
		dd if=/dev/vda bs=64K count=1 iflag=direct | cmp - /dev/shm/data
}

# is_blocked_on_each_cpu PLACE: the gate's state is each CPU's own.
is_blocked_on_each_cpu() {
	for cpu in /sys/devices/system/cpu/cpu[0-9]*; do
		dmesg -c >/dev/null
		echo "${cpu##*cpu}" >$facts/cpu && ! writable "$1" &&
			logged 'ironheap: blocked access' || return
	done
}

check_after() {
	check_layers "$1"
	if [ "$(mode ksmap)" != off ]; then
		for place in cred-behind-gate cred-in-direct-map; do
			check "$1.$place" is_blocked_on_each_cpu $place
		done
	fi
	check "$1.progress" layers_make_progress
	check "$1.disk" disk_works
}

# Not NVMe, whose suspend upsets lockdep: one task freezes its queues and another thaws them.
check disk-appears eventually sh -c '/sbin/modprobe virtio_blk && test -b /dev/vda'
check_layers boot
check_state
check hides-objects insmod /run/modules/rust_protected_cache.ko
if [ "$(mode ksmap)" != off ]; then
	check hibernation-is-refused hibernation_is_refused
	check stops-hiding rmmod rust_protected_cache
fi
check hibernates hibernates
check_after hibernated
check alarm insmod /run/modules/alarm.ko
check suspends suspends
check_after resumed
finish
