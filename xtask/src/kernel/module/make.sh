#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0
# shellcheck disable=SC2154 # The settings are from dkms.rs.
# The `make` on a dkms package's PATH. However the package gets to Kbuild, it
# finds our kernel, the tools that built it, and the user's variables.

# shellcheck source=/dev/null
. "${0%/*}/../settings"

installed='^(-C|[^=]*=)?(/usr)?/lib/modules/[^/]+/(build|source)(/.*)?$'
words=()
for word; do
	[[ ! $word =~ $installed ]] || word=${BASH_REMATCH[1]}$kernel_source_dir${BASH_REMATCH[4]}
	# Whole command lines would bury the warnings.
	[[ $word == V=1 ]] || words+=("$word")
done

# Other commands share the tree, and `make modules` or `make clean` there would spoil it.
said=" ${words[*]} "
if [[ $said =~ -C\ ?"$kernel_source_dir"/?\  && -z $M$KBUILD_EXTMOD$sub_make_done &&
	! $said =~ \ (M=|KBUILD_EXTMOD=|kernelrelease\ |kernelversion\ ) ]]; then
	echo "error: without M=, this would work on the kernel itself: make $*" >&2
	exit 2
fi

# They come last, to overrule a CC=gcc or LLVM=1 of the package's. A make below this one inherits them.
[[ $MAKEFLAGS == *LLVM=* ]] ||
	words=(--no-print-directory "${words[@]}" "${xtask_tools[@]}" "${xtask_variables[@]}")
# Under this name, $(MAKE) leads here again.
exec -a make "$xtask_make" "${words[@]}"
