#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# An oops prints the task's user, and must not meet the other forged pointer there.
. ../../common/ktap.sh

borrows() (
	cd ../../scorecard && sh run.sh cred_borrowed_open | grep '^no harm'
)

check is-stopped borrows
check oopses-once test "$(dmesg -t | grep -c '^Oops: ')" = 1
finish
