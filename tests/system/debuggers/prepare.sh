#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the guest. prepare.sh FOLDER: makes the specimens, and writes "NAME ADDRESS" for each there.
set -eu

insmod /run/modules/specimens.ko
for step in rotate rotate; do
	echo 1 >/sys/kernel/debug/ironheap_temporal/$step
done
cp /run/modules/specimens.ko "$1"
cat /sys/module/specimens/sections/.text >"$1/text"
cd /sys/module/specimens/parameters
for name in *; do
	[ "$name" = read_closed ] || { read -r address <"$name" && echo "$name $address"; }
done >"$1/specimens"
