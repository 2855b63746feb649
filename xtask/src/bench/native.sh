# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# native.sh MODULES COMMAND...: in fresh namespaces, gives a suite what it finds in a guest.
set -eu

mount -t tmpfs -o mode=755 bench /run
mkdir /run/modules /run/tmp
find "$1" -name '*.ko' -exec cp -t /run/modules {} +
ip link set lo up
shift
TMPDIR=/run/tmp exec setarch "$(uname -m)" --addr-no-randomize "$@"
