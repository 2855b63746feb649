# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Sourced by the scripts that use holes.ko. They list the numbers of their caches in $caches.

# holes ACTION CACHE
holes() {
	echo "$2" >"/sys/kernel/debug/holes/$1"
}

release() {
	for cache in ${caches:?}; do
		holes release "$cache"
	done
}

# use_memory KIB
use_memory() {
	dd if=/dev/zero of=/dev/null bs="$1"K count=1 iflag=fullblock status=none
}
