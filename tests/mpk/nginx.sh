#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# nginx with and without its example, on a machine with keys. It prints KTAP.
cd "$(dirname "$0")" || exit
built=$(cd ../../target/mpk && pwd) || exit

# shellcheck source=../common/ktap.sh
. ../common/ktap.sh
# shellcheck source=expect.sh
. ./expect.sh
# shellcheck source=servers.sh
. ./servers.sh

export STRAY_READ="$scratch/address" SECRETS="$scratch/secrets" COPIES="$scratch/copies"
mkdir "$scratch/files"
echo hello >"$scratch/files/page"
make_key

# start MODE SITES: each site has a socket, and loads the key for itself.
start() {
	stop_servers
	rm -f "$STRAY_READ"
	# shellcheck disable=SC2046 # An address is one word.
	start_nginx "$1" "$built/find-copies.so $built/stray-read.so" "$1$2" \
		$(seq -f "unix:$scratch/site%g" "$2")
}

# serves SITE [OPTION...]: to a client that checks the server's signature.
serves() {
	site=$1
	shift
	printf 'GET /page HTTP/1.0\r\n\r\n' |
		openssl s_client -quiet -unix "$scratch/site$site" -CAfile "$scratch/cert.pem" \
			-verify_return_error "$@" 2>/dev/null | grep -qx hello
}

has_not_crashed() {
	! grep -q 'exited on signal\|exited with' "$home/log"
}

serves_all() {
	for number in $(seq "$1") 1; do
		serves "$number" || return
	done
	has_not_crashed
}

# 16 bytes of a prime as in the file and as in a BIGNUM, and 16 of the file's text.
secrets() {
	prime=$(openssl rsa -in "$scratch/key.pem" -noout -text | sed -n '/^prime1:/{n;n;N;p}' |
		tr -d ' :\n' | cut -c 1-32)
	echo "$prime"
	echo "$prime" | fold -w 2 | tac | tr -d '\n'
	sed -n 20p "$scratch/key.pem" | od -An -N16 -tx1
}

# has_copies_under KEYS: the worker has the secrets, and only under keys that match.
has_copies_under() {
	secrets >"$SECRETS"
	serves 1 && rm "$SECRETS" && [ -s "$COPIES" ] && ! grep -Ev " ($1)\$" "$COPIES"
}

survives_a_stray_read() {
	awk 'END { print $1 }' "$COPIES" >"$STRAY_READ"
	serves 1
}

dies_of_a_stray_read() {
	survives_a_stray_read &
	client=$!
	eventually grep -q 'exited on signal 11' "$home/log"
	died=$?
	# The connection waits for a worker that does not make the mistake.
	rm "$STRAY_READ"
	wait $client
	return $died
}

# What it cannot do with a hidden key must fail cleanly.
refuses_rsa_key_exchange() {
	! serves 1 -tls1_2 -cipher AES256-GCM-SHA384 && serves 1 && has_not_crashed
}

has_a_new_worker() {
	now=$(cat "/proc/$server/task/$server/children")
	[ "$now" != "$worker" ] && [ "$(echo "$now" | wc -w)" -eq 1 ]
}

# The old key's domain is freed, which fails if OpenSSL has left anything in it.
reloads() {
	worker=$(cat "/proc/$server/task/$server/children")
	kill -HUP "$server" && eventually has_a_new_worker && serves 1 && has_not_crashed
}

keeps_its_key_if_the_new_one_is_not_rsa() {
	mv "$scratch/key.pem" "$scratch/good.pem"
	openssl genpkey -algorithm ed25519 -out "$scratch/key.pem"
	kill -HUP "$server" && eventually grep -q 'not an unencrypted RSA key' "$home/log"
	refused=$?
	mv "$scratch/good.pem" "$scratch/key.pem"
	[ $refused -eq 0 ] && serves 1 && reloads
}

start plain 1
check nginx_alone_serves serves_all 1
check nginx_alone_has_its_key_in_the_open has_copies_under 0
check nginx_alone_allows_a_stray_read survives_a_stray_read

start libmpk 1
check nginx_serves serves_all 1
check nginx_serves_tls_1_2 serves 1 -tls1_2
check nginx_has_its_key_only_in_a_domain has_copies_under '[1-9]|1[0-5]'
check nginx_refuses_rsa_key_exchange refuses_rsa_key_exchange
check nginx_reloads reloads
check nginx_keeps_its_key_if_the_new_one_is_not_rsa keeps_its_key_if_the_new_one_is_not_rsa
check nginx_still_has_its_key_only_in_a_domain has_copies_under '[1-9]|1[0-5]'
check nginx_stops_a_stray_read dies_of_a_stray_read

start libmpk 20
check nginx_serves_more_sites_than_there_are_keys serves_all 20
finish
