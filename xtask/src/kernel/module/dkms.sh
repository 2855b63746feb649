# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034,SC2154 # Variables come from dkms.rs, and go to dkms.conf.
# Builds the copy in ./source as `dkms build` would. It answers in one of two files: `refusal` says
# why it did not try, and `modules` has the folder of the build, then each module's name and file.

stage=$PWD
# shellcheck source=/dev/null
. ./settings
arch=x86_64
kernel_config=$kernel_source_dir/.config
source_tree=$dkms_tree
parallel_jobs=${xtask_jobs#-j}

directives=(
	PACKAGE_NAME PACKAGE_VERSION MAKE MAKE_MATCH PATCH PATCH_MATCH PRE_BUILD
	BUILT_MODULE_NAME BUILT_MODULE_LOCATION DEST_MODULE_NAME
	BUILD_EXCLUSIVE_{ARCH,CONFIG,KERNEL,KERNEL_MIN,KERNEL_MAX}
)

refuse() {
	echo "its dkms.conf $*" >"$stage/refusal"
	exit 1
}

# Prints code that sets the directives. The subshell keeps all else that the file does from us.
read_conf() (
	readonly directives
	# shellcheck source=/dev/null
	. "./$xtask_conf" >/dev/null
	declare -p "${directives[@]}" 2>/dev/null || true
	echo was_read=yes
)

is_on() {
	grep -Eq "^$1=[ym]" "$kernel_config"
}

are_in_order() {
	printf '%s\n' "$@" | sort -CV
}

check_exclusions() {
	local option unmet=() only="is only for"
	for option in $BUILD_EXCLUSIVE_CONFIG; do
		case $option in
		!*) ! is_on "${option#!}" || unmet+=("${option#!} off") ;;
		*) is_on "$option" || unmet+=("$option") ;;
		esac
	done
	printf -v option '%s, ' "${unmet[@]}"
	((${#unmet[@]} == 0)) ||
		refuse "needs ${option%, } (BUILD_EXCLUSIVE_CONFIG); add a layer file with that to the profile"
	# Some packages name the option that they miss here, in a pattern that never matches.
	[[ $kernelver =~ $BUILD_EXCLUSIVE_KERNEL ]] ||
		refuse "excludes this kernel, $kernelver: BUILD_EXCLUSIVE_KERNEL is \"$BUILD_EXCLUSIVE_KERNEL\""
	[[ $arch =~ $BUILD_EXCLUSIVE_ARCH ]] ||
		refuse "excludes $arch: BUILD_EXCLUSIVE_ARCH is \"$BUILD_EXCLUSIVE_ARCH\""
	are_in_order "$BUILD_EXCLUSIVE_KERNEL_MIN" "$kernelver" ||
		refuse "$only Linux $BUILD_EXCLUSIVE_KERNEL_MIN and later (BUILD_EXCLUSIVE_KERNEL_MIN)"
	are_in_order "$kernelver" "${BUILD_EXCLUSIVE_KERNEL_MAX:-$kernelver}" ||
		refuse "$only Linux $BUILD_EXCLUSIVE_KERNEL_MAX and earlier (BUILD_EXCLUSIVE_KERNEL_MAX)"
}

# check_name DIRECTIVE VALUE: it becomes a part of a path that make sees.
check_name() {
	[[ $2 ]] || refuse "sets no $1"
	[[ $2 =~ ^[[:alnum:]_@][[:alnum:]_@.+~-]*$ ]] || refuse "has \"$2\" for $1, which cannot name a file for Kbuild"
}

list_modules() {
	local index name place
	((${#BUILT_MODULE_NAME[@]})) || BUILT_MODULE_NAME=("$module")
	echo "$build"
	for index in "${!BUILT_MODULE_NAME[@]}"; do
		name=${BUILT_MODULE_NAME[index]} place=${BUILT_MODULE_LOCATION[index]%/}
		[[ $name != *.ko && $name != *.o ]] || refuse "must leave the extension out of BUILT_MODULE_NAME[$index]"
		check_name "the name of module $index" "${DEST_MODULE_NAME[index]:-$name}"
		place=${place#/}
		printf '%s\t%s\n' "${DEST_MODULE_NAME[index]:-$name}" "${place:+$place/}$name.ko"
	done
}

apply_patches() {
	local index
	for index in "${!PATCH[@]}"; do
		[[ ${PATCH[index]} && $kernelver =~ ${PATCH_MATCH[index]} ]] || continue
		patch --batch --forward --silent -p1 <"patches/${PATCH[index]}" ||
			refuse "names patches/${PATCH[index]}, which does not apply"
	done
}

# The last one that matches, else the default.
make_command() {
	local index command=
	[[ ${MAKE_MATCH[0]} ]] || command=${MAKE[0]}
	for index in "${!MAKE_MATCH[@]}"; do
		if [[ ${MAKE[index]} && ${MAKE_MATCH[index]} && $kernelver =~ ${MAKE_MATCH[index]} ]]; then
			command=${MAKE[index]}
		fi
	done
	command=${command:-make -C $kernel_source_dir M=$build}
	# A package opts out of these by quoting the word.
	echo "${command/#make /make $xtask_jobs KERNELRELEASE=$kernelver }"
}

# The file may use $module and its own place in the dkms tree, which only it can tell us.
cd source || exit
eval "$(read_conf 2>/dev/null)"
[[ $was_read ]] || {
	read_conf
	refuse "ends the shell that reads it"
}
module=$PACKAGE_NAME module_version=$PACKAGE_VERSION
check_name PACKAGE_NAME "$module"
check_name PACKAGE_VERSION "$module_version"
build=$dkms_tree/$module/$module_version/build
mkdir -p "${build%/*}" && mv "$stage/source" "$build" && cd "$build" &&
	ln -s build ../source && ln -s "$build" "$source_tree/$module-$module_version" || exit
unset "${directives[@]}"
eval "$(read_conf)"

check_exclusions
list_modules >"$stage/modules"
apply_patches
# shellcheck disable=SC2086 # dkms splits it into words, and goes on if it fails.
[[ -z $PRE_BUILD ]] || ./$PRE_BUILD || echo "warning: PRE_BUILD failed: $PRE_BUILD"
eval "$(make_command)"
