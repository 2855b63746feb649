# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2154 # The caller sets $built.
# Sourced: servers in a folder that goes with them. In the mode `plain`, one has no libmpk.

scratch=$(mktemp -d)
servers=
stop_signal=KILL
trap 'stop_servers; rm -rf "$scratch"' EXIT
trap 'exit 1' INT TERM

# await_server FILE: for the one that has just started. Sets $server.
await_server() {
	server=$!
	servers="$servers $server"
	for _ in $(seq 300); do
		if [ -e "$1" ] || ! kill -0 "$server" 2>/dev/null; then
			break
		fi
		sleep 0.1
	done
	# It makes the file a moment before it serves.
	sleep 0.1
}

# start_memcached MODE LIBRARIES [OPTION...]: on the socket $scratch/MODE.
start_memcached() {
	server_mode=$1 preload=$2
	shift 2
	[ "$server_mode" = plain ] || preload="$preload $built/memcached-mpk.so"
	rm -f "$scratch/$server_mode"
	MEMCACHED_MPK=$server_mode LD_PRELOAD=$preload \
		memcached -u "$(id -un)" -s "$scratch/$server_mode" -t 4 -m 1400 "$@" &
	await_server "$scratch/$server_mode"
}

# fill_memcached MODE MEBIBYTES
fill_memcached() {
	"$built/memcached-load" fill $(($2 * 16)) 65536 "$scratch/$1"
}

# start_nginx MODE LIBRARIES NAME ADDRESS...: one worker, which serves $scratch/files. It loads
# $scratch/key.pem once for each address, and keeps its own files in $scratch/NAME.
start_nginx() {
	preload=$2 home=$scratch/$3
	[ "$1" = plain ] || preload="$preload $built/nginx-mpk.so"
	shift 3
	mkdir -p "$home"
	{
		[ "$(id -u)" -ne 0 ] || echo "user root;"
		echo "daemon off; pid pid; env STRAY_READ; env SECRETS; env COPIES;"
		echo "events { worker_connections $(($# + 100)); }"
		echo "http { access_log off; root $scratch/files; ssl_protocols TLSv1.2 TLSv1.3;"
		# Every handshake is then a full one, and uses the key.
		echo "ssl_session_tickets off; ssl_session_cache off;"
		printf '%s_temp_path temp;\n' client_body proxy fastcgi uwsgi scgi
		echo "ssl_certificate $scratch/cert.pem; ssl_certificate_key $scratch/key.pem;"
		printf 'server { listen %s ssl; }\n' "$@"
		echo "}"
	} >"$home/nginx.conf"
	# Its workers would outlive SIGKILL.
	stop_signal=TERM
	LD_PRELOAD=$preload /usr/sbin/nginx -p "$home" -e "$home/log" -c nginx.conf &
	await_server "$home/pid"
}

# The key and the certificate for start_nginx.
make_key() {
	openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost \
		-keyout "$scratch/key.pem" -out "$scratch/cert.pem" 2>/dev/null
}

stop_servers() {
	for pid in $servers; do
		kill -"$stop_signal" "$pid" 2>/dev/null && wait "$pid" 2>/dev/null
	done
	servers=
}

# print_peak MODE LABEL PID: a benchmark's sample of the most memory that it has had.
print_peak() {
	awk -v row="$1 peak_$2" '/^VmHWM:/ { print row, "KiB", $2 }' "/proc/$3/status"
}
