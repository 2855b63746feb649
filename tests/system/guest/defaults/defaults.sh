#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck source-path=SCRIPTDIR/..
# defaults.sh EXEMPT RERAND FILE=VALUE...: those are the settings in force, and RERAND is
# what sysfs shows once a module from outside the tree has asked to move.
. ../../common/ktap.sh

shows() {
	grep -qx "$2" "/sys/kernel/ironheap/$1"
}

check exempt logged "^Ironheap temporal leaves out $1\$"
rerand=$2
shift 2
for setting; do
	check "$setting" shows "${setting%=*}" "${setting#*=}"
done
check says-that-it-is-idle logged '^Ironheap rerand is idle: '
check module-loads insmod /run/modules/landmarks.ko
check no-longer-idle shows rerand "$rerand"
finish
