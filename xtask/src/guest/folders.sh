# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash disable=SC2154,SC3013
# Part of supervise.sh: brings back the host's folders that the guest's own mounts hide.

# The host's files with nothing mounted on them, while `reveal` runs.
unhidden=$job/unhidden

# show PATH: mounts the host's PATH at the same place.
show() {
	if [ -d "$unhidden$1" ]; then
		mkdir -p "$1"
	else
		touch "$1"
	fi && mount -o bind "$unhidden$1" "$1"
}

# Shows the whole of the topmost folder that is missing, so that `..` works too.
reveal_folder() {
	case $1/ in
	# These describe a kernel, so the guest's are the ones to see.
	/proc/* | /sys/* | /dev/ | /dev/pts/ | /dev/mqueue/) return ;;
	esac
	missing=$1
	until [ -d "${missing%/*}/" ]; do
		missing=${missing%/*}
	done
	if [ "$1" -ef "$unhidden$1" ]; then
		return
	elif [ ! -d "$missing" ] || [ -z "$(ls -A "$1")" ]; then
		show "$missing"
		return
	fi
	# The guest needs what it has there.
	for entry in "$unhidden$1"/* "$unhidden$1"/.*; do
		[ ! -e "$entry" ] || [ -e "${entry#"$unhidden"}" ] || show "${entry#"$unhidden"}" || return
	done
}

# reveal FOLDER
reveal() {
	[ "$(stat -c %d "$1" 2>/dev/null)" != "$(stat -c %d /)" ] || return 0
	mkdir "$unhidden" && mount -o bind / "$unhidden" && reveal_folder "$1" &&
		umount "$unhidden" && rmdir "$unhidden"
}
