#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest: times the named rows of the C library. They need no root of their
# own: the warm-up maps every page that they touch.
set -eu

# shellcheck source=../common/rows.sh
. "${0%run.sh}../common/rows.sh"

time_row() {
	"$BENCH_PROGRAMS/libc" "${BENCH_SCALE:-1}" "$row"
}

for_each_row time_row "$@"
