# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2154
# Sourced by credentials.sh: an NFS server, whose threads take on new credentials for each request,
# and its client, over the guest's loopback.

served=$work/served
mounted=$work/mounted
anonymous=65534

# A folder for each way to treat the client's IDs, as a file system with that number.
# export_tmpfs FOLDER NUMBER OPTIONS
export_tmpfs() {
	mkdir "$1" && mount -t tmpfs -o mode=1777 served "$1" &&
		exportfs -i -o "rw,no_subtree_check,fsid=$2,$3" "127.0.0.0/8:$1"
}

# The host's settings and state stay out. With no helper to track clients, the server does that
# itself, with root's credentials in the middle of a request.
serves() {
	printf '[nfsd]\nvers3=n\nudp=n\ngrace-time=10\n' >"$work/nfs.conf" &&
		mount --bind "$work/nfs.conf" /etc/nfs.conf &&
		mount -t tmpfs state /var/lib/nfs && mkdir /var/lib/nfs/v4recovery &&
		touch /var/lib/nfs/etab /var/lib/nfs/rmtab &&
		modprobe nfsd cltrack_prog= && mount -t nfsd nfsd /proc/fs/nfsd &&
		export_tmpfs "$served" 0 root_squash &&
		export_tmpfs "$served/trusted" 1 no_root_squash &&
		export_tmpfs "$served/guests" 2 all_squash,anonuid=2000,anongid=2001 &&
		rpc.mountd && rpc.nfsd --host 127.0.0.1 --port 2049 2 &&
		echo Y >/proc/fs/nfsd/v4_end_grace
}

# put FILE OWNER:GROUP MODE: on the server. It holds its own name.
put() {
	echo "$1" >"$served/$1" && chown "$2" "$served/$1" && chmod "$3" "$served/$1"
}

has_files() {
	put of-1001 1001:1001 600 && put of-1002 1002:1002 600 && put of-1003 1003:1003 600 &&
		put of-group-7 0:7 660 && put of-group-8 0:8 640 && put of-root 0:0 660 &&
		put trusted/secret 0:7 640 && put trusted/of-1001 1001:1001 600 &&
		put guests/of-1001 1001:7 660
}

mounts() {
	mkdir "$mounted" && modprobe nfsv4 &&
		mount -t nfs4 -o vers=4.0,sec=sys,noac,retry=0 127.0.0.1:/ "$mounted"
}

# as USER GROUPS SCRIPT: on the client. The user's own group has the same number.
as() (
	cd "$mounted" && exec setpriv --reuid "$1" --regid "$1" --groups "$2" sh -c "$3"
)

# can_read USER GROUPS FILE
can_read() {
	[ "$(as "$1" "$2" "read -r line <$3 && echo \$line")" = "$3" ]
}

# is_denied USER GROUPS REDIRECTION
is_denied() {
	as "$1" "$2" "true $3" 2>&1 | grep -q 'Permission denied'
}

# creates USER GROUPS FILE OWNER:GROUP
creates() {
	as "$1" "$2" "echo new >$3" &&
		[ "$(stat -c %u:%g "$served/$3") $(cat "$served/$3")" = "$4 new" ]
}

owners_count() {
	can_read 1001 9 of-1001 && is_denied 1002 9 '<of-1001' && creates 1002 9 by-1002 1002:1002
}

groups_count() {
	can_read 1001 9,7,3 of-group-7 && is_denied 1001 9,3 '<of-group-7' &&
		can_read 1002 8 of-group-8 && is_denied 1002 8 '>>of-group-8' &&
		is_denied 1002 8 '<of-group-7'
}

# The client would let root do all of this, so it is the server that refuses.
root_is_squashed() {
	is_denied 0 0 '<of-root' && is_denied 0 0 '<of-1001' && is_denied 1001 0 '<of-root' &&
		can_read 0 0,7 of-group-7 && creates 0 0 by-root $anonymous:$anonymous
}

root_is_trusted() {
	can_read 0 0 trusted/of-1001 && creates 0 0 trusted/by-root 0:0 &&
		is_denied 1002 9 '<trusted/of-1001'
}

all_are_squashed() {
	is_denied 1001 7 '<guests/of-1001' && creates 1001 7 guests/by-1001 2000:2001
}

# keeps_busy USER OTHER_USER
keeps_busy() {
	as "$1" 9 "for round in $(seq -s ' ' 20); do
		echo $1 >made-$1-\$round && true <of-$1 && ! true 2>/dev/null <of-$2 || exit
	done" &&
		[ "$(find "$served" -name "made-$1-*" -uid "$1" -gid "$1" -size 5c | wc -l)" = 20 ]
}

# There are more users than threads, so each thread serves them in turn.
users_stay_apart() {
	keeps_busy 1001 1002 &
	first=$!
	keeps_busy 1002 1003 &
	second=$!
	keeps_busy 1003 1001 && wait $first && wait $second
}

# over_nfs CASE
over_nfs() (
	cd "$mounted/trusted" && "$program" "$1"
)

stops() {
	umount -R "$mounted" && rpc.nfsd 0 && grep -qx 0 /proc/fs/nfsd/threads
}

check_nfs() {
	check nfs.serves serves
	check nfs.has-files has_files
	check nfs.mounts mounts
	check nfs.owners owners_count
	check nfs.groups groups_count
	check nfs.root-squash root_is_squashed
	check nfs.no-root-squash root_is_trusted
	check nfs.all-squash all_are_squashed
	check nfs.users-at-once users_stay_apart
	for case in supplementary-groups io-uring-personality; do
		check "nfs.$case" over_nfs $case
	done
	check nfs.stops stops
}
