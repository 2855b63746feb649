# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Sourced: checks of how a command ends.

# shellcheck disable=SC3045 # Every shell that Linux has takes it.
ulimit -c 0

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
