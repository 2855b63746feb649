#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# LuaJIT with and without its example, on a machine with keys. It prints KTAP.
cd "$(dirname "$0")" || exit
built=$(cd ../../target/mpk && pwd) || exit

# shellcheck source=../common/ktap.sh
. ../common/ktap.sh
# shellcheck source=expect.sh
. ./expect.sh

# run_luajit MODE LIBRARY ARGUMENT...: with small areas, so that there are more of them than keys.
run_luajit() {
	lua_mode=$1 preload=$2
	shift 2
	[ "$lua_mode" = plain ] || preload="$preload $built/luajit-mpk.so"
	LUAJIT_MPK=$lua_mode LD_PRELOAD=$preload luajit -Osizemcode=4 -Omaxtrace=9999 "$@"
}

# stray_write MODE WHEN DELAY OUTCOME
stray_write() {
	export STRAY_WRITE="$2" STRAY_WRITE_DELAY="$3"
	prints "$4" run_luajit "$1" "$built/stray-write.so" programs/lua/hot.lua 500
}

stopped="a protection key stopped the write"
check luajit_alone_lets_another_thread_write stray_write plain during 1 "the write went through"
for mode in cache area; do
	check "luajit_by_${mode}_computes" prints computed run_luajit $mode "" programs/lua/hot.lua 500
	check "luajit_by_${mode}_frees_its_code" prints computed run_luajit $mode "" programs/lua/flush.lua
	# By the later one, the areas have lost their keys and are being patched.
	for delay in 1 1500; do
		check "luajit_by_${mode}_stops_another_threads_write_$delay" \
			stray_write $mode during $delay "$stopped"
		check "luajit_by_${mode}_stops_a_late_write_$delay" stray_write $mode after $delay "$stopped"
	done
done
finish
