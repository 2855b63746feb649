#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# luajit.sh [ROUNDS]: LuaJIT with its own mprotect() and under libmpk, in turn. It prints
# samples for record.py.
set -eu
cd "$(dirname "$0")"
built=$(cd ../../../target/mpk && pwd)

# measure ROW PROGRAM ARGUMENT
measure() {
	for mode in mprotect area cache; do
		preload=$built/jit-meter.so
		[ $mode = mprotect ] || preload="$preload $built/luajit-mpk.so"
		# The limits are high enough that it never throws its code away.
		{
			METER_MODE=$mode METER_ROW=$1 LUAJIT_MPK=$mode LD_PRELOAD=$preload \
				luajit -Omaxtrace=65535 -Omaxmcode=65536 "$2" "$3" >/dev/null
		} 2>&1
	done
}

for _ in $(seq "${1:-51}"); do
	measure disassemble disassemble.lua "$(command -v luajit)"
	measure hot_500 ../../mpk/programs/lua/hot.lua 500
	measure hot_5000 ../../mpk/programs/lua/hot.lua 5000
done
