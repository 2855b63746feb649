# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# Runs the layer's check in $1, with the functions that docs/layers.md lists.

fail() {
	echo "$*"
	exit 1
}

booted_with() {
	tr ' ' '\n' </proc/cmdline | grep -qxF -- "$1"
}

logged() {
	dmesg | grep -q -- "$1"
}

has_symbol() {
	grep -q " $1\$" /proc/kallsyms
}

cpu_has() {
	grep '^flags' /proc/cpuinfo | grep -qw -- "$1"
}

vulnerability() {
	cat "/sys/devices/system/cpu/vulnerabilities/$1"
}

mitigated_by() {
	vulnerability "$1" | grep -q "^Mitigation: $2" && return
	# The kernel says why it chose another.
	dmesg | grep -o -m1 '[a-z_,]* selected,\{0,1\} but [^.]*' ||
		echo "the kernel says of $1: $(vulnerability "$1")"
	return 1
}

unmitigated() {
	for name; do
		! vulnerability "$name" 2>/dev/null | grep -q ^Mitigation ||
			fail "the kernel says of $name: $(vulnerability "$name")"
	done
}

# shellcheck source=/dev/null
. "$1"
