#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# kunit.sh MODULE: runs its suites inside a memory cgroup, so that they can see
# charges. Their results are in the kernel's log.
set -e

! grep -qw memory /sys/fs/cgroup/cgroup.controllers || echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/kunit
echo 0 >/sys/fs/cgroup/kunit/cgroup.procs
modprobe "$1"
