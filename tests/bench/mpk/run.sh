#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest: times the named rows.
set -eu

bench=${0%run.sh}../../../target/mpk/bench
if [ ! -x "$bench" ]; then
	echo "the benchmark is not built; run: make -C tests/mpk bench" >&2
	exit 1
fi
exec "$bench" "${BENCH_SCALE:-1}" "$@"
