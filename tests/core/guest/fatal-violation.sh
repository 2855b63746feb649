#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# A double free under ironheap.on_violation=oops or =panic.
. ../../common/ktap.sh

check the-task-is-killed dies_of SLAB_FREE_DOUBLE
check the-heap-still-works make_files /dev/shm/after 1000
finish
