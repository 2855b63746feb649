# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Sourced by the tests on the host.

# With the configuration that the tests were started with.
xtask() {
	"$XTASK" --base-config "$BASE_CONFIG" ${ALLOW_OFF:+--allow-off "$ALLOW_OFF"} "$@"
}
