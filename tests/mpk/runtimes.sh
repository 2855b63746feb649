#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# libmpk beside other runtimes, and loaded in each way. It prints KTAP.
cd "$(dirname "$0")" || exit
built=$(cd ../../target/mpk && pwd) || exit

# shellcheck source=../common/ktap.sh
. ../common/ktap.sh
for loaded in direct indirect dlopen; do
	check "pkey_set_undoes_nothing_$loaded" "$built/stepped-$loaded" pkey_set
done
check a_returning_handler_undoes_nothing "$built/stepped-direct" return
check go_threads_follow_and_make_changes "$built/goroutines"
check node_threads_follow_and_make_changes node programs/node/workers.js "$built/addon.node"
finish
