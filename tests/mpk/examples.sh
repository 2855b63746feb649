#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# examples.sh [MEBIBYTES [MODE_BUCKETS...]]: runs the examples, each with and without its
# protection, and prints KTAP. memcached gets that much in items, and its hash table is tried
# in each of those modes and sizes.
cd "$(dirname "$0")" || exit
built=$(cd ../../target/mpk && pwd) || exit
mebibytes=${1:-1024}
[ $# -eq 0 ] || shift
table_runs=$*

if ! "$built/cases" --has-keys; then
	printf 'KTAP version 1\nok 1 examples # SKIP this machine has no protection keys\n1..1\n'
	exit
fi

# shellcheck source=../common/ktap.sh
. ../common/ktap.sh
# shellcheck source=servers.sh
. ./servers.sh
# shellcheck source=expect.sh
. ./expect.sh
killed_by_sigsegv=139

check published_program_shared prints published "$built/published-shared"
check published_program_static prints published "$built/published-static"

check jit_computes prints 43 "$built/jit" 'x x * 6 -' 7
check jit_refuses_a_bad_expression ends_with 1 "$built/jit" 'x +' 7
check jit_stops_another_threads_write ends_with $killed_by_sigsegv "$built/jit" --stray-write x 7
check jit_on_mprotect_does_not ends_with 0 \
	env LD_PRELOAD="$built/no-keys.so" "$built/jit" --allow-fallback --stray-write x 7

# over_read MODE OUTCOME
over_read() {
	prints "$2
handshakes go on" "$built/tls" "$built/keys" over-read "$1"
}

check openssl_alone_allows_an_over_read over_read plain "the over-read went through"
check openssl_in_one_domain_stops_it over_read one "a protection key stopped the over-read"
# The sessions have taken its key.
check openssl_in_a_domain_a_session_stops_it over_read each "the page tables stopped the over-read"

# The address and resident KiB of the server's fullest mapping that has a key.
keyed_mapping() {
	awk '/^[0-9a-f]+-/ { split($1, range, "-") }
	     /^Rss:/ { resident = $2 }
	     /^ProtectionKey:/ && $2 && resident > most { most = resident; start = range[1] }
	     END { print start, most + 0 }' "/proc/$server/smaps"
}

takes_a_turn() {
	"$built/memcached-load" time 1 test "$scratch/$1" >/dev/null
}

# serves MODE MEBIBYTES: and then they are all in the group. Sets $address to that of an item.
serves() {
	rm -f "$STRAY_READ"
	start_memcached "$1" "$built/stray-read.so"
	fill_memcached "$1" "$2" && takes_a_turn "$1" || return
	mapping=$(keyed_mapping)
	# The hash table comes first, and has half a MiB.
	address=$(printf '%#x' $((0x${mapping% *} + 0x80000)))
	[ "${mapping#* }" -ge $(($2 * 1024)) ]
}

# has_a_table MODE BUCKETS: the hash table grows to that from 4096, and the server goes on.
# Sets $address. With that many connections, their array looks like the first table.
has_a_table() {
	rm -f "$STRAY_READ" "$TABLES"
	start_memcached "$1" "$built/stray-read.so $built/log-tables.so" \
		-t 2 -o hashpower=12 -c 4096
	"$built/memcached-load" fill $((($2 - 4096) * 3 / 2)) 100 "$scratch/$1" &&
		eventually grep -q " $2\$" "$TABLES" && takes_a_turn "$1" || return
	address=$(awk 'END { print $1 }' "$TABLES")
}

# survives_a_stray_read MODE
survives_a_stray_read() {
	echo "$address" >"$STRAY_READ"
	takes_a_turn "$1" 2>/dev/null
}

dies_of_a_stray_read() {
	! survives_a_stray_read "$1" && ends_with $killed_by_sigsegv wait "$server"
}

export STRAY_READ="$scratch/address" TABLES="$scratch/tables"
for mode in begin mprotect; do
	check "memcached_under_${mode}_serves" serves $mode "$mebibytes"
	check "memcached_under_${mode}_stops_a_stray_read" dies_of_a_stray_read $mode
	stop_servers
done
check memcached_left_open_serves serves open 1
check memcached_left_open_allows_a_stray_read survives_a_stray_read open

for run in $table_runs; do
	mode=${run%_*}
	check "memcached_${run}_has_a_table" has_a_table "$mode" "${run#*_}"
	if [ "$mode" = plain ]; then
		check "memcached_${run}_allows_a_stray_read_of_it" survives_a_stray_read plain
	else
		check "memcached_${run}_stops_a_stray_read_of_it" dies_of_a_stray_read "$mode"
	fi
	stop_servers
done
finish
