#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest: times the named applications.
set -eu

bench=${0%run.sh}..
# shellcheck source=../common/workload.sh
. "$bench/common/workload.sh"
# shellcheck source=choose.sh
. "$bench/apps/choose.sh"

time_row() {
	choose_app "$row"
	time_workload
}

use_meter stopwatch
for_each_row time_row "$@"
