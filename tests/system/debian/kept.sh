# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2154 # The variables of debian.sh.
# Keeps what is slow to make in $logs, from one run to the next.

# kept FILE INPUTS MAKE: runs `MAKE $logs/FILE`, unless the command INPUTS prints what it did last time.
kept() {
	kept_file=$logs/$1
	"$2" >"$work/$1.inputs" || return
	kept_sum=$(sha256sum <"$work/$1.inputs")
	[ -s "$kept_file" ] && grep -qsxF "$kept_sum" "$kept_file.sum" && return
	rm -f "$kept_file" "$kept_file.sum"
	"$3" "$kept_file" && echo "$kept_sum" >"$kept_file.sum"
}
