#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# bare_returns.sh off|move: sysfs claims the return thunks only if no module bypasses them.
. ../../common/ktap.sh
. ./controls.sh

says() {
	grep -Eq "$2" "/sys/devices/system/cpu/vulnerabilities/$1"
}

shows() {
	grep -qx "$1" /sys/kernel/ironheap/rerand
}

check mode shows "$1"
if [ "$1" = off ]; then
	check srso says spec_rstack_overflow 'Safe RET'
	check retbleed says retbleed '^Mitigation: untrained return thunk'
else
	for bug in spec_rstack_overflow retbleed; do
		check $bug says $bug '^Vulnerable: moving modules bypass the return thunk$'
	done
	set_period 0
	check no-period-is-no-move shows place
fi
finish
