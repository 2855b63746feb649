#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The kernel's test_meminit. With "dirty" it must fail, which shows that it can.
. ../../common/ktap.sh

dmesg -C
modprobe test_meminit 2>/dev/null
if [ "$1" = dirty ]; then
	check finds-dirty-slab-objects logged '^test_meminit: test_kmemcache failed'
else
	for part in pages kvmalloc kmemcache rcu_persistent; do
		check $part logged "^test_meminit: all [1-9][0-9]* tests in test_$part passed"
	done
fi
finish
