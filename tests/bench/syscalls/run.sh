#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest: runs the named rows with a tmpfs as their root, so that no
# program, library or file that they touch is on the host's share.
#
#   run.sh [--allocations] ROW...
#
# --allocations counts slab allocations instead of time; use one CPU.
set -eu

root=$(mktemp -d)
mount -t tmpfs bench "$root"
mkdir "$root/bin" "$root/tmp"

copy_with_libraries() {
	cp "$1" "$root/bin/"
	for library in $(ldd "$1" | grep -o '/[^ ]*'); do
		[ -e "$root$library" ] || cp --parents "$library" "$root"
	done
}

copy_with_libraries "$BENCH_PROGRAMS/syscalls"
copy_with_libraries /bin/sh
copy_with_libraries /bin/true

if [ "${1-}" = --allocations ]; then
	shift
	events=/sys/kernel/debug/tracing/events/kmem
	set -- -t "$(cat $events/kmalloc/id)" -t "$(cat $events/kmem_cache_alloc/id)" "$@"
fi

# A random layout changes how many page tables each fork copies.
echo 0 >/proc/sys/kernel/randomize_va_space

exec env -i "$(command -v chroot)" "$root" /bin/syscalls -s "${BENCH_SCALE:-1}" "$@"
