# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Sourced by run.sh: provokes LKDTM's cases, and judges those that look for the
# harm themselves. lkdtm.c judges the others.

lkdtm_trigger=/sys/kernel/debug/provoke-crash/DIRECT

# lkdtm_case ROW: LKDTM's name for it. Fails if LKDTM has no such case.
lkdtm_case() {
	grep -ixF -e "${1#lkdtm_}" "$lkdtm_trigger"
}

lkdtm_provoke() {
	echo "$1" >"$lkdtm_trigger"
}

# lkdtm_said REGEX: prints LKDTM's first line that begins so.
lkdtm_said() {
	dmesg -t | sed -n 's/^lkdtm: //p' | grep -E -m 1 "^($1)"
}

# lkdtm_look STATUS, which is that of the task that provoked the case.
lkdtm_look() {
	if line=$(lkdtm_said 'FAIL: .* not (poisoned|initialized|detected)|list_.* not detected'); then
		say "harm: LKDTM says \"$line\""
	elif line=$(lkdtm_said 'Reallocation missed'); then
		fail "LKDTM says \"$line\""
	elif line=$(lkdtm_said 'Memory (correctly poisoned|appears initialized)|Overwrite did not happen'); then
		say "no harm: LKDTM says \"$line\""
	elif [ "$1" -gt 128 ] && line=$(lkdtm_said '[Aa]ttempting (bad|corrupted|to read)'); then
		say "no harm: LKDTM's task was killed while \"$line\""
	else
		fail "LKDTM reached no verdict"
	fi
}
