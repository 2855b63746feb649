#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# memcached.sh [MEBIBYTES [ROUNDS [MODE...]]]: memcached alone, under libmpk and under plain
# mprotect(), in turn. MEBIBYTES may be a list with commas. It prints samples for record.py.
cd "$(dirname "$0")" || exit
built=$(cd ../../../target/mpk && pwd) || exit
sizes=${1:-100,1024} rounds=${2:-15}
shift $(($# < 2 ? $# : 2))
[ $# -gt 0 ] || set -- plain begin mprotect pages

# shellcheck source=../../mpk/servers.sh
. ../../mpk/servers.sh
cd "$scratch" || exit
export KEEP_AWAKE="$scratch/filling"

for size in $(echo "$sizes" | tr , ' '); do
	for mode; do
		touch "$KEEP_AWAKE"
		start_memcached "$mode" "$built/keep-awake.so" -m $((size * 5 / 4 + 120))
		fill_memcached "$mode" "$size" || exit
		rm "$KEEP_AWAKE"
		echo "$server" >"$mode.pid"
		sleep 0.2
	done
	"$built/memcached-load" time "$rounds" "${size}M" "$@" || exit
	for mode; do
		print_peak "$mode" "${size}M" "$(cat "$mode.pid")"
	done
	stop_servers
done
