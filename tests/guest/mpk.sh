#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# mpk.sh helper|stock|without-keys: libmpk's cases on that kind of kernel.
cases=../../target/mpk/cases
export MPK_STEPS=400

# The host runs the cases that are left out here: they are slow under emulation,
# and have nothing to do with the kernel's version.
case $1 in
helper) exec $cases '!hundred_thousand' '!map_limit' '!enclosing_rights' ;;
stock) exec $cases thread handler fork metadata execute model_with_four ;;
without-keys) ! $cases --has-keys && exec $cases fallback ;;
esac
