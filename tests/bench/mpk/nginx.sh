#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# nginx.sh [ROUNDS [REQUESTS]]: nginx alone and with its keys in domains, in turn. It prints
# samples for record.py. The client is curl, as wrk spins during a handshake and ab keeps to one site.
rounds=${1:-15} requests=${2:-100}

# A network of its own, where no port is taken.
if [ -z "${IN_OWN_NETWORK-}" ]; then
	IN_OWN_NETWORK=1 exec unshare --map-root-user --net sh "$0" "$@"
fi
ip link set lo up || exit
cd "$(dirname "$0")" || exit
built=$(cd ../../../target/mpk && pwd) || exit
# shellcheck disable=SC3045 # Every shell that Linux has takes it.
ulimit -n 4096 || exit

# shellcheck source=../../mpk/servers.sh
. ../../mpk/servers.sh
make_key
mkdir "$scratch/files"
head -c 1K /dev/urandom >"$scratch/files/1K"
head -c 1M /dev/urandom >"$scratch/files/1M"

# Each server has a loopback address, with a port for each of its sites.
address_of() {
	echo "127.0.$([ "$1" = plain ] && echo 1 || echo 2).$([ "$2" -eq 1 ] && echo 1 || echo 2)"
}

for sites in 1 1000; do
	for mode in plain libmpk; do
		# shellcheck disable=SC2046 # An address is one word.
		start_nginx $mode "" "$mode$sites" $(seq -f "$(address_of $mode $sites):%g" "$sites")
		tr -d ' ' <"/proc/$server/task/$server/children" >"$home/worker"
	done
done

# The time, and the worker's CPU time, in nanoseconds.
clocks() {
	echo "clocks $(date +%s%N) $(cut -d ' ' -f 1 "/proc/$worker/schedstat")"
}

# measure ROW SITES PORT_AND_PATH: four at a time, each request on a connection of its own.
measure() {
	for mode in $modes; do
		worker=$(cat "$scratch/$mode$2/worker")
		{
			clocks
			curl --disable --silent --show-error --no-progress-meter --insecure --noproxy '*' \
				--parallel --parallel-immediate --parallel-max 4 --output /dev/null \
				--header 'Connection: close' --write-out '%{http_code} %{time_total}\n' \
				"https://$(address_of "$mode" "$2"):$3"
			clocks
		} | awk -v mode="$mode" -v row="$1" -v requests="$requests" '
			$1 == "clocks" { wall = $2 - wall; cpu = $3 - cpu }
			$1 == 200 { served++; if ($2 > worst) worst = $2 }
			END {
				if (served != requests)
					exit 1
				print mode, "throughput_" row, "requests/s", served / wall * 1e9
				print mode, "cpu_" row, "us", cpu / served / 1e3
				print mode, "worst_" row, "us", worst * 1e6
			}' || exit
		print_peak "$mode" "$1" "$worker"
	done
}

modes="plain libmpk"
for round in $(seq "$rounds"); do
	first=$((round * requests % (1001 - requests) + 1))
	measure 1K 1 "1/1K?[1-$requests]"
	measure 1M 1 "1/1M?[1-$requests]"
	measure 1000_keys 1000 "[$first-$((first + requests - 1))]/1K"
	modes="${modes#* } ${modes% *}"
done
