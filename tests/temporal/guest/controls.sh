# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Sourced by the temporal layer's scripts: its files in sysfs and debugfs.

# statistic NAME
statistic() {
	read -r statistic_value <"/sys/kernel/ironheap/temporal_$1" && echo "$statistic_value"
}

# force rotate|scan
force() {
	echo 1 >"/sys/kernel/debug/ironheap_temporal/$1"
}

# run_suites GLOB: their results replace the kernel's log. It needs kunit.enable=1.
run_suites() {
	dmesg -C
	printf %s "$1" >/sys/module/kunit/parameters/filter_glob && modprobe ironheap_kunit &&
		rmmod ironheap_kunit
}

rotated_since() {
	[ "$(statistic rotations)" -ge $(($1 + 3)) ]
}

# while_rotating COMMAND...: repeats it until three rotations have run beside it.
while_rotating() (
	first=$(statistic rotations)
	rm -f /dev/shm/stop-rotating
	until [ -e /dev/shm/stop-rotating ]; do
		force rotate || exit
	done &
	rotator=$!
	while "$@"; status=$? && [ $status = 0 ] && kill -0 $rotator && ! rotated_since "$first"; do
		:
	done
	true >/dev/shm/stop-rotating
	wait $rotator && [ $status = 0 ]
)
