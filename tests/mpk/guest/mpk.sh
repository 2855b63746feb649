#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# mpk.sh helper|gate|stock|without-keys: libmpk's cases on that kind of kernel.
set -e
cases=../../../target/mpk/cases
export MPK_STEPS=400 MPK_STRIDE=997

if [ "$1" = without-keys ]; then
	if $cases --has-keys; then
		echo "nopku left the keys on" >&2
		exit 1
	fi
	exec $cases fallback
fi

echo 3000 >/proc/sys/vm/max_map_count
case $1 in
helper)
	MPK_EXPECT_HELPER=1 $cases '!hundred_thousand'
	# Signals again, with what the stock kernel lacks: process_vm_readv and io_uring.
	$cases --no-helper outlast older_thread tiny_stack remains io_uring
	sh ../guards.sh
	sh ../examples.sh 4
	MPK_EXPECT_HELPER=1 sh ../runtimes.sh
	;;
gate)
	MPK_EXPECT_HELPER=1 $cases '!hundred_thousand'
	;;
stock)
	$cases '!helper_' '!io_uring'
	sh ../guards.sh
	sh ../examples.sh 4
	sh ../runtimes.sh
	;;
esac
