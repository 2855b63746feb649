#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# LKDTM's bad frees: each is logged, counted once and survived.
. ../../common/ktap.sh

# refused MISTAKE COUNTER MESSAGE
refused() {
	counter=/sys/kernel/ironheap/violations/$2
	before=$(cat "$counter")
	check "$1.survived" provoke "$1"
	check "$1.logged" logged "^ironheap: $3"
	check "$1.counted" test "$(cat "$counter")" = $((before + 1))
}

refused SLAB_FREE_DOUBLE double_free 'double free.*lkdtm-heap-double_free'
refused SLAB_FREE_CROSS wrong_cache_free 'wrong-cache free.*lkdtm-heap-[ab]'
refused SLAB_FREE_PAGE foreign_free 'foreign free'
finish
