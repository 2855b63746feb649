# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2154 # The variables of debian.sh.
# Chooses and builds those of Linux's selftests that an emulator has the time for.

linux_source=/usr/src/linux-source-6.12.tar.xz

# These run whole, but for the programs below.
collections='mm ipc x86 cgroup seccomp landlock'
# QEMU 7.2 reads the stack of a far return in user mode as supervisor, so under SMAP any kernel oopses.
far_returns='test_syscall_vdso_32|sysret_ss_attrs_64'
measure_time='test_cpu|seccomp_benchmark'
need_another_machine='test_cpuset_prs.sh|test_cpuset_v1_hp.sh'
too_slow='test_stress.sh|split_huge_page_test|virtual_address_range|charge_reserved_hugetlb.sh'
too_slow="$too_slow|hugetlb_fault_after_madv|hugetlb_madv_vs_map|uffd_stress_bin. hugetlb.*"

# All of net would take hours.
net_programs='bind_timewait bind_wildcard netlink-dumps reuseaddr_conflict reuseport_bpf reuseport_bpf_cpu
	reuseport_bpf_numa reuseport_dualstack sk_bind_sendto_listen sk_connect_zero_addr sk_so_peek_off tap tun'
net_scripts='fib-onlink-tests.sh fib_rule_tests.sh l2tp.sh netns-name.sh psock_snd.sh reuseport_addr_any.sh
	run_afpackettests run_netsocktests test_vxlan_fdb_changelink.sh udpgso.sh vlan_hw_filter.sh
	vrf_strict_mode_test.sh'
net_helpers='nettest psock_fanout psock_snd psock_tpacket reuseport_addr_any socket txring_overwrite udpgso'

selftests_inputs() {
	cat debian/selftests.sh && stat -L -c '%s %Y' $linux_source
}

# supply HEADER NAME DEFINITION
supply() {
	grep -qw "$2" "$tests/$1" || echo "$3" >>"$tests/$1"
}

# In Linux 6.12.122, three programs use names from commits that were not backported.
mend() {
	supply cgroup/cgroup_util.h cg_test_v1_named 'static bool cg_test_v1_named __attribute__((unused));' &&
		supply cgroup/cgroup_util.h CG_NAMED_NAME '#define CG_NAMED_NAME "selftest"' &&
		supply landlock/common.h drop_access_rights \
			'#define drop_access_rights(test, attr) enforce_ruleset(test, landlock_create_ruleset(attr, sizeof(*attr), 0))' &&
		sed -i '/^TEST_GEN_PROGS += test_zswap$/d' "$tests/cgroup/Makefile"
}

# Its own `install` would build them all, and libbpf and ynl too.
# shellcheck disable=SC2046,SC2086 # Lists of names.
add_net() {
	net=$tests/net
	make -s -j"$(nproc)" -C "$net" $(for name in $net_programs $net_helpers; do echo "$net/$name"; done) &&
		cp -r "$net" "$work/selftests" &&
		printf 'net:%s\n' $net_programs $net_scripts >>"$work/selftests/kselftest-list.txt"
}

# Those of mm are lines of one script.
leave_out() {
	sed -Ei "/:($1)$/d" "$work/selftests/kselftest-list.txt" &&
		sed -Ei "/ run_test .*[/{]($1)( |$)/d" "$work/selftests/mm/run_vmtests.sh"
}

# build_selftests TARBALL
build_selftests() {
	tests=$work/linux/tools/testing/selftests
	mkdir "$work/linux" &&
		tar -xf $linux_source -C "$work/linux" --strip-components=1 &&
		make -s -C "$work/linux" headers && mend &&
		make -s -j"$(nproc)" -C "$tests" \
			TARGETS="$collections" FORCE_TARGETS=1 INSTALL_PATH="$work/selftests" install &&
		add_net && leave_out "$far_returns|$measure_time|$need_another_machine|$too_slow" &&
		tar -cf "$1" -C "$work" --owner=0 --group=0 selftests
}
