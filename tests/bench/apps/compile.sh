# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2034,SC2154 # Shares variables with workload.sh.
# An operation is one C file, compiled and assembled under make -j4.

operations=4
# Not from PATH, where it may be ccache.
gcc=/usr/bin/gcc

prepare() {
	copy_programs make as
	# gcc looks for cc1 relative to itself, so both keep their paths.
	cc1=$($gcc -print-prog-name=cc1)
	copy_files $gcc "$cc1"
	copy_libraries_of $gcc "$cc1"
	cp "$bench/apps/compile.mk" "$bench/apps/unit.c" "$root/tmp/"
	headers=$(cd "$root/tmp" && $gcc -O2 -M unit.c)
	# shellcheck disable=SC2046 # One path a word.
	copy_files $(echo "$headers" | grep -o '/[^ ]*' | sort -u)
}

load() {
	rm -f "$root"/tmp/*.o
	# shellcheck disable=SC2046 # One target a word.
	metered make -rs -j4 -C /tmp -f compile.mk CC=$gcc $(seq -f %.0f.o "$1")
	expect_copies "$1" "$root"/tmp/*.o
}
