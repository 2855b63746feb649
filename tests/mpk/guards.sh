#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The tests of the Rust API, where there is no cargo. It prints KTAP.
cd "$(dirname "$0")" || exit

# shellcheck source=../common/ktap.sh
. ../common/ktap.sh
check rust_guards ../../target/mpk/guards --quiet --test-threads 2
finish
