# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2154 # The caller sets $built.
# Sourced: memcached servers on Unix sockets in a folder that goes with them.

scratch=$(mktemp -d)
servers=
trap 'stop_servers; rm -rf "$scratch"' EXIT
trap 'exit 1' INT TERM

# start_server MODE [LIBRARY]: sets $server. The mode `plain` has no libmpk.
start_server() {
	preload="${2:-} $built/memcached-mpk.so"
	[ "$1" != plain ] || preload=
	rm -f "$scratch/$1"
	MEMCACHED_MPK=$1 LD_PRELOAD=$preload \
		memcached -u "$(id -un)" -s "$scratch/$1" -t 4 -m 1400 &
	server=$!
	servers="$servers $server"
	for _ in $(seq 300); do
		[ ! -S "$scratch/$1" ] || break
		sleep 0.1
	done
	# It binds the socket a moment before it listens.
	sleep 0.1
}

stop_servers() {
	for pid in $servers; do
		kill -KILL "$pid" 2>/dev/null && wait "$pid" 2>/dev/null
	done
	servers=
}
