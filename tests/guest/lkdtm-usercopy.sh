#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# LKDTM copies within an object, then beyond it or its whitelist.
. ./ktap.sh

only_the_bad_copy_is_stopped() {
	dies_of "$1" && logged '^lkdtm: attempting bad' && logged '^usercopy: Kernel memory'
}

for mistake in SIZE_TO SIZE_FROM WHITELIST_TO WHITELIST_FROM; do
	check USERCOPY_SLAB_$mistake only_the_bad_copy_is_stopped USERCOPY_SLAB_$mistake
done
finish
