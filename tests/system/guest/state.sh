# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Sourced after layers.sh: the layers' own state is safe exactly under ksmap=all.

is_safe_only_under_all() {
	if writable "$1"; then
		[ "$(mode ksmap)" != all ]
	else
		[ "$(mode ksmap)" = all ] && logged 'ironheap: blocked access'
	fi
}

check_state() {
	for state in quarantine windows current generation; do
		dmesg -c >/dev/null
		check "state.$state" is_safe_only_under_all $state
	done
	check state.constant not writable constant
}

not() {
	! "$@"
}
