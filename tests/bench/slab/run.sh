#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest: runs the named rows of slab_bench.ko.
set -eu

insmod /run/modules/slab_bench.ko rounds="${BENCH_SCALE:-1}"

# Objects are charged only outside the root cgroup.
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/slab_bench
echo $$ >/sys/fs/cgroup/slab_bench/cgroup.procs

cd /sys/kernel/debug/slab_bench
cat "$@"
