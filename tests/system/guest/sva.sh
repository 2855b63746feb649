#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# sva.sh ERRNO: a layer refuses with 95, before Linux can find the device unfit with 19.
. ../../common/ktap.sh

check loads insmod /run/modules/sva.ko
check answer logged "^sva: error $1\$"
finish
