#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Every module that the rerand_survey layer names loads, moves and unloads.
. ../../common/ktap.sh
. ./controls.sh

names=$(sed -n '/^CONFIG_IRONHEAP_RERAND_MOVE=/,/"$/{s/.*="//; s/["\\]//g; p}' \
	../../../configs/layers/tests/rerand_survey.toml | tr - _)

loads_moves_and_unloads() {
	modprobe "$1" && keeps_moving "$1" && eventually modprobe -r "$1" && [ ! -d "/sys/module/$1" ]
}

check period set_period 5
check list-is-whole test "$(echo "$names" | wc -w)" -ge 100
for name in $names; do
	check "$name" loads_moves_and_unloads "$name"
done
check no-move-failed statistic_is failed_moves -eq 0
finish
