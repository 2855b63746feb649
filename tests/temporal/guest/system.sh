#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# system.sh METHOD: the layer's files, CPU hot-plug and DMA under that method. It needs
# ironheap.temporal_quarantine=32M, and KFENCE asked to sample.
. ../../common/ktap.sh
. ./controls.sh
. ./dma.sh

method=$1
probe=/sys/kernel/debug/alias_probe

cpu_has() {
	grep -qw "$1" /proc/cpuinfo
}

cpu_lacks() {
	! cpu_has "$1"
}

statistics_are_numbers() {
	for name in quarantine_bytes quarantine_limit dead_bytes dead_limit history_bytes table_bytes \
		rotations released_bytes scans blocked_pages longest_pause_ns last_pause_ns \
		last_scan_bytes last_scan_rounds; do
		[ "$(statistic $name)" -ge 0 ] || return
	done
}

# counts CONTROL STATISTIC
counts() {
	before=$(statistic "$2")
	force "$1" && [ "$(statistic "$2")" -gt "$before" ]
}

scan_is_measured() {
	[ "$(statistic last_scan_bytes)" -gt 0 ] && [ "$(statistic last_pause_ns)" -gt 0 ] &&
		[ "$(statistic last_pause_ns)" -le "$(statistic longest_pause_ns)" ] &&
		[ "$(statistic last_scan_rounds)" -gt 1 ]
}

quarantine_is_under() {
	[ "$(statistic quarantine_bytes)" -lt "$1" ]
}

# Each look-up of a long name frees a buffer of 4 KiB.
fill_quarantine() {
	name=/dev/shm/$(printf %0200d 0)
	force rotate
	for _ in $(seq 3000); do
		[ ! -e "$name" ]
	done
	! quarantine_is_under $((8 << 20))
}

# A scan for KFENCE's samples may empty it too soon, but not twice in a row.
reclaim_drains_the_quarantine() {
	{ fill_quarantine || fill_quarantine; } && echo 2 >/proc/sys/vm/drop_caches &&
		eventually quarantine_is_under $((4 << 20))
}

# aliases_hold_on CPU
aliases_hold_on() {
	taskset -c "$1" grep -q '^live 1 stale 0 ' $probe/state
}

# replug ROTATIONS: the CPU misses so many.
replug() {
	echo 0 >/sys/devices/system/cpu/cpu1/online || return
	for _ in $(seq "$1"); do
		force rotate
	done
	echo 1 >/sys/devices/system/cpu/cpu1/online && aliases_hold_on 1 && force rotate && aliases_hold_on 1
}

read_after_free_is_fatal() {
	dmesg -C
	cat $probe/read_stale
	[ $? -gt 128 ] && logged '^ironheap: blocked access in cache probed: a read after free, address ' &&
		logged '^Allocated by take_slab_object\+' && logged '^Freed by drop_object\+' &&
		grep -qx 1 /sys/kernel/ironheap/violations/blocked_access
}

check method grep -qx "$method" /sys/kernel/ironheap/temporal
if [ "$method" = pku ]; then
	check gives-up-smap cpu_lacks smap
	check forces-pti cpu_has pti
else
	check keeps-smap cpu_has smap
fi
check devices-appear start_devices

check statistics statistics_are_numbers
check quarantine-limit test "$(statistic quarantine_limit)" -eq $((32 << 20))
check probe-loads insmod /run/modules/alias_probe.ko
check forced-rotation counts rotate rotations
check forced-scan counts scan scans
check scan-is-measured scan_is_measured
check pointer-blocks-a-page test "$(statistic blocked_pages)" -gt 0
check aliases-hold aliases_hold_on 0
check hot-plug-after-one-rotation replug 1
check hot-plug-after-two replug 2

if [ "$method" = pku ]; then
	for name in $("$TEST_PROGRAMS/keys"); do
		check "keys.$name" while_rotating "$TEST_PROGRAMS/keys" "$name"
	done
fi

check dma.nvme while_rotating disk_keeps_data /dev/nvme0n1
check dma.virtio-blk while_rotating disk_keeps_data /dev/vda
check dma.e1000e-and-virtio-net while_rotating cards_carry_data

check reclaim-drains-the-quarantine reclaim_drains_the_quarantine
check kfence-samples grep -q '^total allocations: [1-9]' /sys/kernel/debug/kfence/stats
# Last, since an oops turns lockdep off.
check read-after-free read_after_free_is_fatal
finish
