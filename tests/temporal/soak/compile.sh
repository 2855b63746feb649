#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# compile.sh SECONDS: builds some of Linux's host programs with make -j8 until time
# is up, while the windows rotate. Each build must give the objects of the first.
. ../../common/ktap.sh
. ../guest/controls.sh

seconds=$1
scripts=$KERNEL_TREE/scripts
objects="confdata.o expr.o menu.o preprocess.o symbol.o util.o fixdep.o kallsyms.o unifdef.o
	checks.o data.o flattree.o fstree.o livetree.o srcpos.o treesource.o"

# Prints the objects' checksums. The compiler is not from PATH, where it may be ccache.
build() (
	rm -rf /dev/shm/build && mkdir /dev/shm/build && cd /dev/shm/build || exit
	# shellcheck disable=SC2086 # One object a word.
	make -s -j8 -f /dev/null CC=/usr/bin/gcc CFLAGS="-O1 -w -I$scripts/include -I$scripts/dtc/libfdt" \
		--eval "vpath %.c $scripts/kconfig:$scripts/basic:$scripts/dtc:$scripts" $objects && cksum $objects
)

builds_are_alike() {
	end=$(($(date +%s) + seconds))
	first=$(build) || return
	builds=1
	while [ $builds = 1 ] || [ "$(date +%s)" -lt $end ]; do
		[ "$(build)" = "$first" ] || return
		builds=$((builds + 1))
		echo "  $builds builds, $(statistic rotations) rotations, $(statistic scans) scans" >&3
	done
}

check builds-are-alike builds_are_alike 3>&2
check rotations test "$(statistic rotations)" -ge $((seconds / 3))
finish
