#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# drivers.sh PERIOD...: real drivers carry data, all at once, while they move.
. ../../common/ktap.sh
. ./controls.sh
. ./loads.sh

# start LOAD: in the background, leaving a file if it succeeds.
start() {
	rm -f "/dev/shm/$1.ok"
	{ "$1" && true >"/dev/shm/$1.ok"; } >"/dev/shm/$1.log" 2>&1 &
}

ended_well() {
	[ -e "/dev/shm/$1.ok" ] || ! sed 's/^/# /' "/dev/shm/$1.log"
}

loads="cards_carry_data dummy_counts_packets files_survive_a_remount usb_disk_keeps_data
	blocked_reader_wakes"

check devices-appear start_devices
for period; do
	check "$period-ms.period" set_period "$period"
	for load in $loads; do
		start "$load"
	done
	wait
	for load in $loads; do
		check "$period-ms.$load" ended_well "$load"
	done
	# shellcheck disable=SC2086 # One name a word.
	check "$period-ms.drivers-move" keeps_moving $movers
done
check no-move-failed statistic_is failed_moves -eq 0
finish
