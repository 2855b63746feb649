#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest: times the named rows.
LD_LIBRARY_PATH=$BENCH_PROGRAMS exec "$BENCH_PROGRAMS/bench" "${BENCH_SCALE:-1}" "$@"
