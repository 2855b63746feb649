#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# legs.sh SECONDS: soak.sh in four legs, while moving drivers carry data and, if the
# kernel can inject them, allocations fail. Memory must not grow over the last two.
. ../../common/ktap.sh
. ../../rerand/guest/controls.sh
. ../../rerand/guest/loads.sh

leg_seconds=$(($1 / 4))
work=/dev/shm
# For progress, which check would otherwise hold back.
exec 3>&2
# Protected memory and the pools keep what a later peak adds.
allowed_growth_kib=6144

# repeat LOAD: until the leg ends, noting each outcome.
repeat() {
	until [ -e $work/leg-over ]; do
		if "$1" >"$work/$1.log" 2>&1; then
			echo >>"$work/$1.passed"
		else
			cp "$work/$1.log" "$work/$1.failed"
		fi
	done
}

always_passed() {
	[ ! -e "$work/$1.failed" ] || ! sed 's/^/# /' "$work/$1.failed" || return
	test -s "$work/$1.passed"
}

disks() {
	files_survive_a_remount && usb_disk_keeps_data
}

# Its programs may fail in any way. The kernel must not.
starve() {
	sh -c 'echo 1 >/proc/self/make-it-fail && exec stress-ng --timeout 10 --temp-path $0 \
		--fork 1 --pipe 1 --msg 1 --set 1' $work
	sleep 5
}

inject_failures() {
	for kind in failslab fail_page_alloc; do
		knobs=/sys/kernel/debug/$kind
		echo 1 >$knobs/task-filter && echo 0 >$knobs/ignore-gfp-wait && echo 0 >$knobs/verbose &&
			echo 1000000000 >$knobs/times && echo 2 >$knobs/probability || return
	done
	echo 0 >/sys/kernel/debug/fail_page_alloc/min-order &&
		for thread in $(pgrep ^ironheap_); do echo 1 >"/proc/$thread/make-it-fail"; done
}

injected() {
	[ "$(cat "/sys/kernel/debug/$1/times")" -lt 1000000000 ]
}

# In KiB, once all that can be given back has been.
kernel_memory() {
	for _ in 1 2 3; do
		echo 3 >/proc/sys/vm/drop_caches
		sleep 2
		echo 1 >/sys/kernel/debug/ironheap_temporal/scan
	done
	total=$(($(statistic table_bytes) / 1024))
	for part in Slab KernelStack PageTables Percpu VmallocUsed; do
		total=$((total + $(field $part: /proc/meminfo)))
	done
	echo $total
}

# As the load leaves it: nothing is forced or dropped for these samples.
sample_slab() {
	field Slab: /proc/meminfo >>$work/slab-samples
	sleep 2
}

mean_slab() {
	awk '{ sum += $1 } END { print int(sum / NR) }' $work/slab-samples
}

leg() {
	rm -f $work/leg-over $work/stop $work/slab-samples
	for load in $loads sample_slab; do
		repeat "$load" &
	done
	sh ../../common/soak.sh $leg_seconds >$work/leg.log 2>&3
	touch $work/leg-over
	wait
	grep -q '^1\.\.' $work/leg.log && ! grep -q '^not ok' $work/leg.log && return
	cat $work/leg.log >&3
	return 1
}

loads="disks cards_carry_data"
if [ -d /sys/kernel/debug/failslab ]; then
	check inject-failures inject_failures
	loads="$loads starve"
fi
for number in 1 2 3 4; do
	check "leg-$number" leg
	mean=$(mean_slab)
	used=$(kernel_memory)
	echo "  leg $number: $mean KiB of slabs under load, $used KiB of kernel memory after it," \
		"$(statistic moves) moves" >&2
	(cd $work && grep -c '' -- *.passed && grep -s '' -- *.failed) >&2
	[ $number != 2 ] || halfway=$used mean_by_halfway=$mean
done
check no-growth test "$used" -le $((halfway + allowed_growth_kib))
check level-under-load test "$mean" -le $((mean_by_halfway + allowed_growth_kib))
check disks-keep-their-data always_passed disks
# Without memory, a network may drop packets.
check cards-carry-data test -s $work/cards_carry_data.passed
# shellcheck disable=SC2086 # One name a word.
check drivers-move keeps_moving $movers
case $loads in *starve) check failures-were-injected injected failslab ;; esac
finish
