#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# credentials.sh GATE [REASON]: whatever uses credentials works with that gate, or with the layer
# off for that reason.
. ../../common/ktap.sh

work=/dev/shm/ksmap
program=$work/credentials
. ./gate.sh
. ./nfs.sh

# sample MODULE LINE
sample() {
	insmod "/run/modules/$1.ko" && logged "^$1: $2" && rmmod "$1"
}

# The mounter's credentials, not the caller's, reach the layers below.
overlay() {
	mkdir $work/lower $work/upper $work/work $work/merged &&
		echo old >$work/lower/file && chmod 666 $work/lower/file && chmod 777 $work/upper &&
		mount -t overlay -o lowerdir=$work/lower,upperdir=$work/upper,workdir=$work/work \
			overlay $work/merged &&
		$program as-user sh -c "echo new >$work/merged/file && echo >$work/merged/made" &&
		[ "$(cat $work/upper/file) $(stat -c %u $work/upper/made)" = "new 1000" ]
}

# confined COMMAND...
confined() {
	sh -c 'echo "exec confined" >/proc/self/attr/apparmor/exec && exec "$@"' sh "$@"
}

apparmor() {
	mount -t securityfs securityfs /sys/kernel/security &&
		echo "profile confined { /** mr, deny $work/secret r, }" | apparmor_parser -qrK &&
		confined cat $work/public && ! confined cat $work/secret
}

mkdir -m 755 $work && mount -t tmpfs -o mode=755 ksmap $work && cd $work || exit
cp "$TEST_PROGRAMS/credentials" $program
touch public secret && chmod 640 secret && chgrp 7 secret

check_gate "$@"
state=protected
[ "$1" != off ] || state="not protected"
check c-sample sample protected_cache "the limit is 16, and is $state"
check rust-sample sample rust_protected_cache "key 2 is $state"
for case in $($program list); do
	check "$case" $program "$case"
done
check overlayfs overlay
check apparmor apparmor
check_nfs
finish
