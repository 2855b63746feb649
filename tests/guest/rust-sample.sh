#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The sample module, built out of tree.
. ./ktap.sh

check loads insmod /run/modules/rust_cache.ko
check works logged '^rust_cache: ok'
check unloads rmmod rust_cache
finish
