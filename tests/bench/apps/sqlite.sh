# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2034,SC2154 # Shares variables with workload.sh.
# An operation inserts a row in a transaction of its own, so that a journal is
# created and deleted, and then finds the row through an index.

operations=400

prepare() {
	copy_programs sqlite3
}

load() {
	rm -f "$root/tmp/items.db"
	awk -v count="$1" -f "$bench/apps/sqlite.awk" >"$root/tmp/items.sql"
	metered sqlite3 -bail /tmp/items.db '.read /tmp/items.sql'
	expect "^rows $1\$"
	[ "$(grep -c '^found$' "$output")" -eq "$1" ] || fail_with_output "a row was not found"
}
