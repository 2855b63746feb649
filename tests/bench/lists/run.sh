#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest: runs the named rows, as the syscalls suite runs its own.
set -eu

# shellcheck source=../common/root.sh
. "${0%run.sh}../common/root.sh"

make_root
copy_programs "$BENCH_PROGRAMS/lists" /bin/true
exec env -i "$(command -v chroot)" "$root" /bin/lists -s "${BENCH_SCALE:-1}" "$@"
