#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# memcached.sh [MEBIBYTES [ROUNDS]]: memcached under libmpk against itself without.
cd "$(dirname "$0")" || exit
built=$(cd ../../../target/mpk && pwd) || exit

# shellcheck source=../../mpk/memcached.sh
. ../../mpk/memcached.sh
for mode in plain begin mprotect; do
	start_server $mode
done
cd "$scratch" && "$built/memcached-load" "${1:-1024}" "${2:-101}" plain begin mprotect
