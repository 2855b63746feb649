#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest: times the named rows of hackbench.
set -eu

bench=${0%run.sh}..
# shellcheck source=../common/workload.sh
. "$bench/common/workload.sh"
# shellcheck source=messages.sh
. "$bench/hackbench/messages.sh"

time_row() {
	case $row in
	process_sockets | process_pipes | threads_sockets | threads_pipes) ;;
	*) fail "no such row: see configs/suites/hackbench.toml" ;;
	esac
	tasks=${row%_*}
	channel=${row#*_}
	time_workload
}

use_meter stopwatch
for_each_row time_row "$@"
