#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# selftests.sh SECONDS: some of Linux's own selftests, unchanged, again and again. Correct code
# must meet no canary and no guard.
. ../../common/ktap.sh

seconds=$1
sources=$KERNEL_TREE/tools/testing/selftests
work=/dev/shm/selftests
tests="core/close_range_test filesystems/epoll/epoll_wakeup_test filesystems/eventfd/eventfd_test
	futex/functional/futex_wait_wouldblock
	mm/map_fixed_noreplace mm/mremap_dontunmap
	mqueue/mq_open_tests net/af_unix/scm_rights net/af_unix/unix_connect pidfd/pidfd_open_test"

builds() {
	/usr/bin/gcc -O1 -w -pthread -D_GNU_SOURCE= -I"$sources" -I"$sources/futex/include" \
		-o "$work/${1##*/}" "$sources/$1.c" -lrt
}

# run NAME: keeps the log if it fails.
run() (
	cd $work || exit
	case $1 in
	# These three race thousands of times, for longer than their time limit if emulated.
	epoll_wakeup_test) set -- "$1" -T epoll59 -T epoll60 -T epoll61 ;;
	mq_open_tests) set -- "$1" /selftest ;;
	esac
	PATH=$work:$PATH "$@" >"$1.log" 2>&1 || mv "$1.log" "$1.failed"
)

never_failed() {
	[ -e "$work/$1.failed" ] || return 0
	tail -n 20 "$work/$1.failed" | sed 's/^/# /'
	return 1
}

mkdir $work
for test in $tests; do
	check "${test##*/}.builds" builds "$test"
done

end=$(($(date +%s) + seconds))
while :; do
	for test in $tests; do
		run "${test##*/}"
	done
	[ "$(date +%s)" -lt $end ] || break
done

for test in $tests; do
	check "${test##*/}.passes" never_failed "${test##*/}"
done
finish
