# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2154 # $tools, $image and $out are the caller's.
# Sourced: runs the programs of Debian 13 that are unpacked in $tools, as those of 12 predate Linux 6.12.

# tool PROGRAM ARGUMENT...
tool() {
	tool_libraries=$tools/usr/lib/x86_64-linux-gnu
	tool_program=$tools/usr/bin/$1
	shift
	PYTHONHOME=$tools/usr "$tool_libraries/ld-linux-x86-64.so.2" --library-path "$tool_libraries" \
		"$tool_program" "$@"
}

# ask_drgn OPTION... -- ARGUMENT...: the scripts are those of the kernel's tree.
ask_drgn() {
	drgn_options=
	while [ "$1" != -- ]; do
		drgn_options="$drgn_options $1"
		shift
	done
	shift
	# shellcheck disable=SC2086 # One option a word.
	PYTHONPATH=$KERNEL_TREE/scripts tool python3 -B -m drgn --no-default-symbols $drgn_options \
		-s "$image/vmlinux" -s "$out/specimens.ko" ask_drgn.py "$@"
}
