#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a fresh guest: fills the kernel's heap with files, and times their replacement.
#
#   run.sh {replace,worst,p999,wakeup}_MIB...
#
# All rows must have the same size. One pass measures and prints all four.
set -eu

# shellcheck source=../common/root.sh
. "${0%run.sh}../common/root.sh"

# An inode, a dentry and an entry in the folder's index, on the stock kernel.
files_per_mib=1000
# The temporal layer scans each time that about two in five files have been replaced, and less
# often in a small heap. At least two scans must count.
replaced_percent=80
fewest_replacements=96000

refuse() {
	echo "$*" >&2
	exit 1
}

[ $# -gt 0 ] || refuse "name a row, such as replace_50"
mib=${1#*_}
for row; do
	echo "$row" | grep -Eqx '(replace|worst|p999|wakeup)_[1-9][0-9]{0,5}' ||
		refuse "$row: no such row: see configs/suites/tails.toml"
	[ "${row#*_}" = "$mib" ] || refuse "$row: its size is not that of $1: give each a boot of its own"
done
files=$((mib * files_per_mib))
count=$((files * replaced_percent / 100))
count=$(((count > fewest_replacements ? count : fewest_replacements) * ${BENCH_SCALE:-1}))

# The OOM killer could not free the files, so the kernel would panic. A quarter is to spare.
available=$(awk '/^MemAvailable:/ { print int($2 / 1024) }' /proc/meminfo)
[ "$available" -ge $((mib * 5 / 4)) ] ||
	refuse "$1: only $available MiB are available: raise \`memory\` in the suite's file"

make_root
mount_kernel_files
copy_programs "$BENCH_PROGRAMS/spool"
# It stays mounted, since deleting the files would take longer than the benchmark.
mkdir "$root/spool"
mount -t tmpfs -o nr_inodes=0 bench "$root/spool"
(cd "$root/spool" && "$BENCH_PROGRAMS/create_files" $files)
exec_in_root spool /spool "$mib" $files $count
