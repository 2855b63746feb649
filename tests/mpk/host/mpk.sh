#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# libmpk on this machine's CPU and kernel, with every workload at its full size.
set -e
cases=../../../target/mpk/cases

if $cases --has-keys; then
	$cases
	sh ../guards.sh
	sh ../runtimes.sh
	sh ../luajit.sh
	sh ../nginx.sh
	exec sh ../examples.sh 1024 begin_4096 begin_8192 mprotect_8192 pages_8192 plain_8192
fi
$cases fallback before_init
printf 'KTAP version 1\nok 1 keys # SKIP %s\n1..1\n' \
	"this machine has no protection keys; guest/mpk runs those cases, and so does guest/mpk-stock under --all"
