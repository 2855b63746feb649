#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# lsm.sh apparmor|selinux: that module and Landlock work with their blobs in protected memory.
. ../../common/ktap.sh

module=$1
selinux_policy=$PWD/selinux.conf
work=/dev/shm/lsm

blobs_are_protected() {
	! grep -qx off /sys/kernel/ironheap/ksmap_gate &&
		logged "^LSM: initializing lsm=.*landlock,$module" &&
		! logged '^Ironheap ksmap leaves the LSM blobs'
}

# set_own ATTRIBUTE VALUE. This and the next three run no program, so they act on the shell itself.
set_own() {
	printf %s "$2" >"/proc/self/attr/$1"
}

# reads FILE
reads() {
	{ true <"$1"; } 2>/dev/null
}

# reads_only ALLOWED DENIED
reads_only() {
	reads "$1" && ! reads "$2"
}

# has_profile NAME
has_profile() {
	read -r label </proc/self/attr/apparmor/current && [ "$label" = "$1 (enforce)" ]
}

# load_profiles FILE: `outer` may not read that file. Its hat and `inner` may not read `public`.
load_profiles() {
	apparmor_parser -qrK <<-END
		profile outer {
			file, signal, change_profile,
			deny $work/$1 r,
			^hat { file, signal, deny $work/public r, }
		}
		profile inner { file, signal, deny $work/public r, }
	END
}

change_profile() (
	set_own apparmor/current "changeprofile outer" && has_profile outer &&
		reads_only public secret && cat public && ! cat secret 2>/dev/null
)

change_profile_on_exec() (
	set_own apparmor/exec "exec outer" && reads secret &&
		exec grep -qx "outer (enforce)" /proc/self/attr/apparmor/current
)

change_hat() (
	set_own apparmor/current "changeprofile outer" &&
		set_own apparmor/current "changehat 1234^hat" &&
		has_profile outer//hat && reads_only secret public &&
		set_own apparmor/current "changehat 1234^" &&
		has_profile outer && reads_only public secret
)

stack_profiles() (
	set_own apparmor/current "changeprofile outer" && set_own apparmor/current "stack inner" &&
		has_profile "inner//&outer" && reads_only other secret && ! reads public
)

# The task's label goes stale while it waits, and it then gets new credentials by itself.
replace_profile() {
	mkfifo confined replaced || return
	(
		exec 3>confined
		set_own apparmor/current "changeprofile outer" && reads_only other secret || exit
		exec 3>&-
		read -r _ <replaced
		reads_only secret other && has_profile outer && cat secret && ! cat other 2>/dev/null
	) &
	cat confined
	load_profiles other
	timeout 20 sh -c 'echo >replaced'
	wait $!
}

check_apparmor() {
	mountpoint -q /sys/kernel/security || mount -t securityfs securityfs /sys/kernel/security
	check apparmor-loads load_profiles secret
	check change-profile change_profile
	check change-profile-on-exec change_profile_on_exec
	check change-hat change_hat
	check stack-profiles stack_profiles
	check replace-profile replace_profile
}

load_policy() {
	mountpoint -q /sys/fs/selinux || mount -t selinuxfs selinuxfs /sys/fs/selinux || return
	# The kernel takes a policy only in one write.
	checkpolicy -U allow -o policy "$selinux_policy" >/dev/null &&
		dd if=policy of=/sys/fs/selinux/load bs=1M status=none &&
		echo 1 >/sys/fs/selinux/enforce
}

# create_as TYPE FILE
create_as() (
	set_own fscreate "u:object_r:$1" && true >"$2"
)

# has_type TYPE FILE
has_type() {
	[ "$(stat -c %C "$2")" = "u:object_r:$1" ]
}

# prints_confined COMMAND...: whether it finds itself in confined_t.
prints_confined() {
	[ "$("$@" /proc/self/attr/current | tr -d '\0')" = u:r:confined_t ]
}

setfscreatecon() {
	create_as secret_t labelled && has_type secret_t labelled
}

exec_forgets_fscreate() (
	set_own fscreate u:object_r:secret_t && touch unlabelled && has_type plain_t unlabelled
)

setcon() (
	reads labelled && set_own current u:r:confined_t &&
		reads_only public labelled && prints_confined cat
)

exec_confined() (
	set_own exec u:r:confined_t && reads labelled && exec "$@"
)

setexeccon() {
	prints_confined exec_confined cat && ! exec_confined cat labelled 2>/dev/null
}

type_transition() {
	create_as entry_t reader && cat /bin/cat >reader && chmod +x reader &&
		prints_confined ./reader && ! prints_confined cat
}

# overlayfs passes a file's label to the layer below in credentials that it prepares.
overlay_labels() {
	mkdir lower upper scratch merged && create_as secret_t lower/old &&
		mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=scratch overlay merged &&
		echo changed >>merged/old && has_type secret_t upper/old &&
		create_as entry_t merged/new && has_type entry_t upper/new
}

check_selinux() {
	check selinux-loads load_policy
	check setfscreatecon setfscreatecon
	check exec-forgets-fscreate exec_forgets_fscreate
	check setcon setcon
	check setexeccon setexeccon
	check type-transition type_transition
	check overlay-labels overlay_labels
}

mkdir -m 755 $work && mount -t tmpfs -o mode=755 lsm $work && cd $work || exit
touch public secret other

check blobs-are-protected blobs_are_protected
"check_$module"
for case in $("$TEST_PROGRAMS/landlock" list); do
	check "landlock-$case" "$TEST_PROGRAMS/landlock" "$case"
done
finish
