#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# lists.sh [failures]: each converted list is in magazines, keeps its order and gives
# all back. With fault injection, it also survives the failure of each reservation.
. ../../common/ktap.sh

program=$TEST_PROGRAMS/lists

if [ $# = 1 ]; then
	for fault in fail_ilist failslab; do
		echo 0 >/sys/kernel/debug/$fault/verbose || exit
	done
	# New slabs would take a reservation's turn to fail.
	echo 11 >/sys/kernel/debug/fail_page_alloc/min-order
fi
for name in $("$program"); do
	check "$name" "$program" "$name"
done
finish
