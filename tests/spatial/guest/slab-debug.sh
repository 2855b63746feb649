#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# slab-debug.sh U|Z: backtraces join the report of a canary, and red zones take its place.
. ../../common/ktap.sh

slip() {
	dmesg -C
	insmod /run/modules/slips.ko mistake="$1" && rmmod slips
}

is_quiet() {
	! logged '^ironheap: '
}

shows_the_allocation() {
	dmesg -t | grep -A1 '^Allocated by task ' | grep -q '^ slips_allocate+'
}

check nothing-at-boot is_quiet
check uses-the-whole-slot slip none
check that-is-correct is_quiet

check overflows slip past-the-request
case $1 in
U)
	check canary logged '^ironheap: overwritten canary in cache kmalloc-128 at offset 100: 01,'
	check backtrace shows_the_allocation
	;;
Z)
	check red-zone logged '^ironheap: overwritten red zone in cache kmalloc-128 at offset 100: 01,'
	check no-canary grep -qx 0 /sys/kernel/ironheap/violations/overwritten_canary
	# No canary would see this.
	check leaves-the-slot slip past-the-slot
	check next-red-zone logged '^ironheap: overwritten red zone in cache kmalloc-128 at offset 128: 01,'
	;;
esac
finish
