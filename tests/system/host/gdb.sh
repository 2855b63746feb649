#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The commands for gdb, by way of `run --gdb`, on a kernel that has no types for debuggers.
. ../../common/ktap.sh
. ../../common/xtask.sh
. ../debuggers/answers.sh

work=$(mktemp -d)
trap 'kill "$guest" 2>/dev/null; rm -rf "$work"' EXIT

xtask run --profile shipped --gdb --timeout 300 --module ../debuggers/specimens --out "$work/out" -- \
	sh -c "sh ../debuggers/prepare.sh $work/out && sync" 2>"$work/log" </dev/null &
guest=$!

until grep -q '^Waiting for: ' "$work/log" || ! kill -0 $guest; do
	sleep 0.2
done
attach=$(sed -n 's/^Waiting for: //p' "$work/log")

cat >"$work/questions" <<EOF
hbreak ksys_sync
continue
python
gdb.execute("add-symbol-file $work/out/specimens.ko " + open("$work/out/text").read())
for name, address in map(str.split, open("$work/out/specimens")):
    print("==", name)
    gdb.execute(f"ironheap-what-is {address}ul + 7")
end
echo == walk-live\n
ironheap-walk specimen
echo == walk-dead\n
ironheap-walk specimen dead
echo == counts\n
ironheap-caches
echo == misspelt\n
ironheap-walk specimin
EOF
eval "$attach" -batch -nx -x '"$work/questions"' -ex "'echo == end\\n'" >"$work/answers" 2>&1

grep -q "^== live" "$work/answers" || sed "s/^/# /" "$work/log" "$work/answers"
check the-guest-goes-on wait $guest
check_answers gdb "$work/answers"
finish
