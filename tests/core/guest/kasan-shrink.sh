#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# A cache that is destroyed during a write to its `shrink` has no leak. That write takes the cache's
# objects out of KASAN's quarantine before it frees them, so that the destruction cannot find them there.
. ../../common/ktap.sh

hoard=/sys/kernel/slab/hoard

dead() {
	read -r count _ <$hoard/objects_dead && echo "$count"
}

# The module goes as soon as the write has begun to free.
destroys_during_shrink() {
	insmod /run/modules/hoarder.ko && before=$(dead) || return
	echo 1 >$hoard/shrink &
	while [ "$(dead)" -eq "$before" ]; do :; done
	left=$(dead)
	rmmod hoarder
	wait $! && echo "# $left of $before objects were left" && [ "$left" -gt 0 ] && ! logged 'still has objects'
}

for round in 1 2 3; do
	check "round-$round" destroys_during_shrink
done
finish
