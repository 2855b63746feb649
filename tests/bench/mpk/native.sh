#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# native.sh [ROUNDS [ROW...]]: times the rows on this machine, taking turns, and
# prints each one's median and quartiles in nanoseconds.
set -eu
cd "$(dirname "$0")"
make -s -C ../../mpk bench
rounds=${1:-21}
[ $# -eq 0 ] || shift
bench=../../../target/mpk/bench
# shellcheck disable=SC2046 # A row's name is one word.
[ $# -gt 0 ] || set -- $($bench --list)

for _ in $(seq "$rounds"); do
	$bench 2 "$@"
done | sort -k1,1 -k2,2n | awk '
	function report() {
		if (count)
			printf "%-26s %9.1f  (%.1f to %.1f)\n", row, time[int(count / 2)],
				time[int(count / 4)], time[int(count * 3 / 4)]
		count = 0
	}
	$1 != row { report(); row = $1 }
	{ time[count++] = $2 }
	END { report() }'
