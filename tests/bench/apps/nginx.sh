# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2034,SC2154 # Shares variables with workload.sh.
# An operation is one request for a static page, on a connection of its own.

# shellcheck source=server.sh
. "$bench/apps/server.sh"

operations=800
page_bytes=4096
nginx_address=127.0.0.1

prepare() {
	copy_programs /usr/sbin/nginx ab
	# nginx looks up its user, and creates folders at paths that vary with the build.
	mkdir -p "$root/etc" "$root/tmp/www" "$root/var/lib/nginx/tmp"
	echo root:x:0:0::/:/bin/sh >"$root/etc/passwd"
	echo root:x:0: >"$root/etc/group"
	printf "%${page_bytes}s" '' >"$root/tmp/www/index.html"
	sed "s/127.0.0.1/$nginx_address/" "$bench/apps/nginx.conf" >"$root/tmp/nginx.conf"
	start_server 8080 nginx -e stderr -c /tmp/nginx.conf
}

load() {
	metered ab -q -c 8 -n "$1" "http://$nginx_address:8080/index.html"
	expect "^Complete requests: +$1\$"
	expect '^Failed requests: +0$'
	# An error page does not count as a failure, but has another length.
	expect "^HTML transferred: +$(($1 * page_bytes)) bytes\$"
}
