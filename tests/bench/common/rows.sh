# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Runs rows so that one's failure does not stop the others.

# Ends the row.
fail() {
	echo "$row: $*" >&2
	exit 1
}

# for_each_row FUNCTION ROW...: calls it with $row set, in a subshell that ends
# at the first error.
for_each_row() {
	measure=$1
	shift
	failed=
	for row; do
		# Not `(...) ||`, which would switch -e off inside.
		set +e
		(
			set -e
			"$measure"
		)
		status=$?
		set -e
		[ $status -eq 0 ] || failed="$failed $row"
	done
	[ -n "$failed" ] || return 0
	echo "failed:$failed" >&2
	return 1
}
