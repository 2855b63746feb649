#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Linux's own test of protection keys, unchanged, while the pku method rotates.
. ../../common/ktap.sh
. ../guest/controls.sh

program=/dev/shm/protection_keys

# As root it would insist on huge pages, which this kernel does not have. It goes
# on in a child, so only the end of the pipe says that it is over.
passes() {
	setpriv --reuid 1000 --regid 1000 --clear-groups $program 2>&1 | cat >$program.log
	grep -qx 'done (all tests OK)' $program.log && return
	tail -n 20 $program.log
	return 1
}

check builds /usr/bin/gcc -O2 -w -mxsave -no-pie -pthread -U_FORTIFY_SOURCE -o $program \
	"$KERNEL_TREE/tools/testing/selftests/mm/protection_keys.c" -lrt -lm
check passes while_rotating passes
finish
