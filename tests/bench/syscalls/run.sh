#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest: runs the named rows with a tmpfs as their root, so that no
# program, library or file that they touch is on the host's share.
#
#   run.sh [--allocations] ROW...
#
# --allocations counts slab allocations instead of time; use one CPU.
set -eu

# shellcheck source=../common/root.sh
. "${0%run.sh}../common/root.sh"

make_root
copy_programs "$BENCH_PROGRAMS/syscalls" /bin/sh /bin/true

if [ "${1-}" = --allocations ]; then
	shift
	events=/sys/kernel/debug/tracing/events/kmem
	set -- -t "$(cat $events/kmalloc/id)" -t "$(cat $events/kmem_cache_alloc/id)" "$@"
fi

exec env -i "$(command -v chroot)" "$root" /bin/syscalls -s "${BENCH_SCALE:-1}" "$@"
