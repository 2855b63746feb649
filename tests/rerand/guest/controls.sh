# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Sourced by the rerand layer's scripts: its files in sysfs and debugfs.

controls=/sys/kernel/debug/ironheap_rerand

# statistic NAME
statistic() {
	read -r statistic_value <"/sys/kernel/ironheap/rerand_$1" && echo "$statistic_value"
}

# statistic_is NAME OPERATOR VALUE
statistic_is() {
	test "$(statistic "$1")" "$2" "$3"
}

set_period() {
	echo "$1" >/sys/kernel/ironheap/rerand_ms
}

# module_is NAME COLUMN OPERATOR VALUE: the columns are mode, moves and pinned.
module_is() {
	case $2 in
	mode) module_column=2 ;;
	moves) module_column=3 ;;
	pinned) module_column=4 ;;
	esac
	module_value=$(grep "^$1 " $controls/modules | cut -d ' ' -f "$module_column")
	[ -n "$module_value" ] && test "$module_value" "$3" "$4"
}

# keeps_moving NAME...
keeps_moving() {
	for moving_name; do
		moving_since=$(grep "^$moving_name " $controls/modules | cut -d ' ' -f 3)
		[ -n "$moving_since" ] && eventually module_is "$moving_name" moves -gt "$moving_since" || return
	done
}
