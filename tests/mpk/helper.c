// SPDX-License-Identifier: GPL-2.0
/* The kernel's helper, called directly. */

#include <sched.h>
#include <sys/prctl.h>

#include "../../kernel-glue/mpk/include/uapi/linux/ironheap_mpk.h"
#include "harness.h"

static int helper(unsigned long operation, unsigned long a, unsigned long b, unsigned long c)
{
	return prctl(PR_IRONHEAP_MPK, operation, a, b, c);
}

static int set_key(unsigned long key, unsigned long rights, unsigned long tag)
{
	return helper(IRONHEAP_MPK_SET_KEY, key, rights, tag);
}

static int store(const void *to, const void *from, size_t length)
{
	return helper(IRONHEAP_MPK_WRITE, (uintptr_t)to, (uintptr_t)from, length);
}

static int attach(struct ironheap_mpk_attach request)
{
	return helper(IRONHEAP_MPK_ATTACH, (uintptr_t)&request, sizeof(request), 0);
}

static void *map(int prot, int flags)
{
	return mmap(NULL, PAGE, prot, flags | MAP_ANONYMOUS, -1, 0);
}

static void need_helper(void)
{
	need_keys();
	if (set_key(1, 0, 0) && errno == EINVAL) {
		CHECK(!getenv("MPK_EXPECT_HELPER"));
		skip("this kernel has no helper");
	}
}

TEST(helper_is_used_if_it_is_there)
{
	need_helper();
	OK(mpk_init(-1));
	CHECK(has_helper());
}

TEST(helper_checks_its_arguments)
{
	need_helper();
	uint64_t *tags = map(R, MAP_PRIVATE);
	struct ironheap_mpk_attach good = { .tags = (uintptr_t)tags }, bad = good;
	int key = pkey_alloc(0, 0);

	FAILS(helper(99, 0, 0, 0), EINVAL);
	FAILS(set_key(key, 0, 0), ENXIO);
	FAILS(helper(IRONHEAP_MPK_ATTACH, 0, sizeof(good), 0), EFAULT);
	FAILS(helper(IRONHEAP_MPK_ATTACH, (uintptr_t)&good, 8, 0), EINVAL);
	bad.keys = 3;
	FAILS(attach(bad), EINVAL);
	bad = good, bad.tags++;
	FAILS(attach(bad), EINVAL);
	bad = good, bad.restart_end = -1;
	FAILS(attach(bad), EINVAL);
	OK(attach(good));
	FAILS(attach(good), EEXIST);

	int freed = pkey_alloc(0, 0);

	OK(pkey_free(freed));
	FAILS(set_key(freed, 0, 1), EINVAL);
	FAILS(set_key(0, PKEY_DISABLE_ACCESS, 1), EINVAL);
	FAILS(set_key(16, 0, 1), EINVAL);
	FAILS(set_key(1UL << 32 | key, 0, 1), EINVAL);
	FAILS(set_key(key, 4, 1), EINVAL);
	OK(set_key(key, PKEY_DISABLE_WRITE, 42));
	CHECK(tags[key] == 42 && !tags[0] && pkey_get(key) == PKEY_DISABLE_WRITE);

	/* The kernel has its own reference to the page. */
	OK(munmap(tags, PAGE));
	OK(set_key(key, 0, 43));
}

TEST(helper_writes_only_private_read_only_data)
{
	need_helper();
	char *data = map(R, MAP_PRIVATE);

	OK(store(data + PAGE - 2, "x", 2));
	CHECK(data[PAGE - 2] == 'x' && access_to(data) == R);
	FAILS(store(data + PAGE - 1, "x", 2), EINVAL);
	FAILS(store(data, "x", -1), EINVAL);
	FAILS(store(data, NULL, 1), EFAULT);
	FAILS(store(NULL, "x", 1), EACCES);
	FAILS(store((void *)-PAGE, "x", 1), EACCES);
	FAILS(store("a constant in a file", "x", 1), EACCES);
	FAILS(store(map(R, MAP_SHARED), "x", 1), EACCES);
	FAILS(store(map(NONE, MAP_PRIVATE), "x", 1), EACCES);
	FAILS(store(map(R | PROT_EXEC, MAP_PRIVATE), "x", 1), EACCES);
}

TEST(helper_acts_only_on_the_callers_process)
{
	need_helper();
	uint64_t *tags = map(R, MAP_PRIVATE);
	struct ironheap_mpk_attach request = { .tags = (uintptr_t)tags };
	int key = pkey_alloc(0, 0);

	OK(attach(request));
	OK(set_key(key, PKEY_DISABLE_WRITE, 1));
	pid_t child = fork();

	if (!child) {
		CHECK(tags[key] == 1);
		FAILS(set_key(key, 0, 2), ENXIO);
		OK(attach(request));
		OK(set_key(key, 0, 2));
		OK(store(tags, "x", 1));
		_exit(0);
	}
	expect_clean_exit(child);
	CHECK(tags[key] == 1 && !tags[0] && pkey_get(key) == PKEY_DISABLE_WRITE);
	OK(set_key(key, 0, 3));
	CHECK(tags[key] == 3);
}

static int attach_as_sharer(void *request)
{
	return !attach(*(struct ironheap_mpk_attach *)request) || errno != EEXIST;
}

TEST(helper_attaches_an_address_space_once)
{
	need_helper();
	static _Alignas(16) char stack[16 * PAGE];
	struct ironheap_mpk_attach request = { .tags = (uintptr_t)map(R, MAP_PRIVATE) };

	OK(attach(request));
	expect_clean_exit(clone(attach_as_sharer, stack + sizeof(stack),
				CLONE_VM | CLONE_VFORK | SIGCHLD, &request));
}

bool is_detached(void)
{
	return set_key(1, 0, 0) && errno == ENXIO;
}

static void run_anew(void *unused)
{
	execl("/proc/self/exe", "cases", "--is-detached", NULL);
}

TEST(helper_lets_go_at_exec)
{
	need_helper();
	OK(mpk_init(-1));
	new_worker();
	cycle_keys(0, 3);
	run_on(new_worker(), run_anew, NULL);
	CHECK(!"exec failed");
}

TEST(helper_starts_new_threads_with_the_common_rights)
{
	need_helper();
	OK(mpk_init(-1));
	char *pages = new_group(1, PAGE);

	OK(mpk_mprotect(1, R));
	OK(mpk_begin(1, RW));
	CHECK(access_on(new_worker(), pages) == R);
}
