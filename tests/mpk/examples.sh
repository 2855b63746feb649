#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# examples.sh [MEBIBYTES]: runs the examples, each with and without its
# protection, and prints KTAP. memcached gets that much in items.
cd "$(dirname "$0")" || exit
built=$(cd ../../target/mpk && pwd) || exit
mebibytes=${1:-1024}

if ! "$built/cases" --has-keys; then
	printf 'KTAP version 1\nok 1 examples # SKIP this machine has no protection keys\n1..1\n'
	exit
fi

# shellcheck source=../common/ktap.sh
. ../common/ktap.sh
# shellcheck source=memcached.sh
. ./memcached.sh
# shellcheck disable=SC3045 # Every shell that Linux has takes it.
ulimit -c 0
killed_by_sigsegv=139

# prints TEXT COMMAND...: it succeeds, and that is its output.
prints() {
	expected=$1
	shift
	output=$("$@") && [ "$output" = "$expected" ] && return
	echo "$output" | sed 's/^/# /'
	return 1
}

# ends_with STATUS COMMAND...
ends_with() {
	expected=$1
	shift
	"$@" >/dev/null 2>&1
	[ $? -eq "$expected" ]
}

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

# serves MODE MEBIBYTES: and then they are all in the group.
serves() {
	rm -f "$STRAY_READ"
	start_server "$1" "$built/stray-read.so"
	"$built/memcached-load" "$2" 1 "$scratch/$1" || return
	mapping=$(keyed_mapping)
	[ "${mapping#* }" -ge $(($2 * 1024)) ]
}

# survives_a_stray_read MODE
survives_a_stray_read() {
	echo "0x${mapping% *}" >"$STRAY_READ"
	"$built/memcached-load" 0 1 "$scratch/$1" 2>/dev/null
}

dies_of_a_stray_read() {
	! survives_a_stray_read "$1" && ends_with $killed_by_sigsegv wait "$server"
}

export STRAY_READ="$scratch/address"
for mode in begin mprotect; do
	check "memcached_under_${mode}_serves" serves $mode "$mebibytes"
	check "memcached_under_${mode}_stops_a_stray_read" dies_of_a_stray_read $mode
	stop_servers
done
check memcached_left_open_serves serves open 1
check memcached_left_open_allows_a_stray_read survives_a_stray_read open
finish
