# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
. ../common/ktap.sh

# step NAME COMMAND...: a check without which the later ones mean nothing.
step() {
	step_name=$1
	shift
	"$@" 2>&1 && check "$step_name" true && return
	check "$step_name" false
	finish
	exit
}

# Those of this machine's apt sources that are Debian's.
# shellcheck disable=SC2016 # The fields are apt's.
debian_sources() {
	apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' \
		'Identifier: Packages' 'Origin: Debian' | sort -u
}

debian_13_sources() {
	debian_sources | awk '$3 !~ /-/ { print $1, $2, "trixie main" }'
}
