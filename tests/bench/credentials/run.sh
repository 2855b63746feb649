#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest: runs the named rows, as the syscalls suite runs its own.
set -eu

# shellcheck source=../common/root.sh
. "${0%run.sh}../common/root.sh"

make_root
copy_programs "$BENCH_PROGRAMS/credentials" /bin/sh /bin/true

# Only at the root of its mount namespace may a process make a user namespace.
cd "$root"
# shellcheck disable=SC2016 # The inner shell expands them.
exec unshare --mount sh -c 'mount --no-mtab --move "$PWD" / && exec "$@"' sh \
	env -i "$(command -v chroot)" . /bin/credentials -s "${BENCH_SCALE:-1}" "$@"
