#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Seccomp, no_new_privs and user namespaces work, and nothing is reported.
. ../../common/ktap.sh

# A mount of its own, which allows setuid programs.
work=/dev/shm/confinement
mkdir -m 755 $work && mount -t tmpfs -o mode=755 confinement $work && cd $work || exit
cp "$TEST_PROGRAMS/confinement" .

for case in $(./confinement list); do
	check "$case" ./confinement "$case"
done
finish
