#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Each converted list is in magazines, keeps its order, survives the failure of
# each reservation, and gives all back.
. ./ktap.sh

program=$TEST_PROGRAMS/lists

for fault in fail_ilist failslab; do
	echo 0 >/sys/kernel/debug/$fault/verbose
done
# New slabs would take a reservation's turn to fail.
echo 11 >/sys/kernel/debug/fail_page_alloc/min-order
for name in $("$program"); do
	check "$name" "$program" "$name"
done
finish
