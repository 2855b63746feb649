# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2034,SC2154 # Shares variables with workload.sh.
# An operation is one SET and one GET, on connections that stay open.

# shellcheck source=server.sh
. "$bench/apps/server.sh"

operations=1000
port=6379

prepare() {
	# The server, under another name. Debian's redis-server package adds only a
	# link to it, and a daemon that would start on the host.
	copy_programs redis-check-rdb redis-benchmark redis-cli
	mv "$root/bin/redis-check-rdb" "$root/bin/redis-server"
	start_server $port redis-server --bind 127.0.0.1 --port $port --save ''
}

load() {
	in_root redis-cli -p $port config resetstat >"$output"
	metered redis-benchmark -p $port -q -c 8 -n "$1" -t set,get -r 1000 -d 64
	in_root redis-cli -p $port info commandstats >"$output"
	for command in set get; do
		expect "^cmdstat_$command:calls=$1,.*rejected_calls=0,failed_calls=0"
	done
}
