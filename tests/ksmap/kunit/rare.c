// SPDX-License-Identifier: GPL-2.0
/* Rarely written data changes through its own calls, and in no other way. */

#include <linux/delay.h>
#include <linux/ksmap_rare.h>
#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/random.h>
#include <linux/sysctl.h>

#include "protected.h"

#define PATH_BYTES	8

static int limit __ksmap_rare = 8;
static char path[PATH_BYTES] __ksmap_rare;
/* More than text_poke() maps at once. */
static u8 large[3 * PAGE_SIZE] __ksmap_rare;

DEFINE_KSMAP_RARE_DOSTRING(path, path, sizeof(path))

/* A module's suites run before its data becomes read-only. The scorecard makes the stray writes. */
static void a_write_arrives(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, ksmap_rare_set(limit, 16), 0);
	KUNIT_EXPECT_EQ(test, limit, 16);
}

static void a_write_can_span_pages(struct kunit *test)
{
	size_t size = sizeof(large) - 2;
	u8 *from = kunit_kmalloc(test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, from);
	get_random_bytes(from, size);
	ksmap_rare_set(large[0], 1);
	ksmap_rare_set(large[size + 1], 2);

	KUNIT_EXPECT_EQ(test, ksmap_rare_write(large + 1, from, size), 0);
	KUNIT_EXPECT_MEMEQ(test, large + 1, from, size);
	KUNIT_EXPECT_EQ(test, large[0], 1);
	KUNIT_EXPECT_EQ(test, large[size + 1], 2);
}

static noinline void expect_refusal(struct kunit *test, const void *to, size_t size)
{
	KUNIT_EXPECT_EQ(test, ksmap_rare_write((void *)to, "changed", size), -EFAULT);
	expect_report(test, "refused write: not __ksmap_rare data", to, "expect_refusal");
}

static void other_memory_is_refused(struct kunit *test)
{
	static const char constant[] = "constant";
	static char ordinary[8];

	expect_refusal(test, ordinary, 1);
	KUNIT_EXPECT_EQ(test, ordinary[0], 0);
	expect_refusal(test, constant, 1);
	expect_refusal(test, other_memory_is_refused, 1);
	expect_refusal(test, kunit_kzalloc(test, 8, GFP_KERNEL), 1);
	expect_refusal(test, &limit, SZ_1G);
	expect_refusal(test, &limit, SIZE_MAX);
}

static int write_sysctl(proc_handler *handler, const struct ctl_table *table, const char *text,
			loff_t *position)
{
	size_t length = strlen(text);

	return handler(table, 1, (void *)text, &length, position) ?: length;
}

static void a_sysctl_is_written_as_by_proc_dostring(struct kunit *test)
{
	static const struct {
		const char *text;
		loff_t position;
	} writes[] = {
		{ "/bin\n", 0 }, { "/a", 4 }, { "x", 2 }, { "beyond", 6 }, { "", 0 },
		{ "/far/too/long", 0 }, { "y", 7 }, { "a\nb", 0 }, { "\n", 0 },
	};
	char plain[PATH_BYTES] = "";
	const struct ctl_table table = { .procname = "path", .data = plain, .maxlen = PATH_BYTES };

	ksmap_rare_set(path[0], '\0');
	for (size_t i = 0; i < ARRAY_SIZE(writes); i++) {
		loff_t ours = writes[i].position, linux_s = ours;

		KUNIT_EXPECT_EQ(test, write_sysctl(proc_do_path, &table, writes[i].text, &ours),
				write_sysctl(proc_dostring, &table, writes[i].text, &linux_s));
		KUNIT_EXPECT_EQ(test, ours, linux_s);
		KUNIT_EXPECT_STREQ(test, &path[0], &plain[0]);
	}
}

static void a_changed_table_does_not_aim_the_write(struct kunit *test)
{
	const struct ctl_table table = { .procname = "path", .data = large, .maxlen = PAGE_SIZE };
	loff_t position = 0;

	ksmap_rare_set(large[0], 0);
	KUNIT_EXPECT_EQ(test, write_sysctl(proc_do_path, &table, "/far/too/long", &position), 13);
	KUNIT_EXPECT_STREQ(test, &path[0], "/far/to");
	KUNIT_EXPECT_EQ(test, large[0], 0);
}

static void a_changed_mode_lets_no_user_write(struct kunit *test)
{
	const struct ctl_table table = { .procname = "path", .mode = 0666 };
	struct cred *user = prepare_creds();
	const struct cred *own;
	loff_t position = 0;
	int result;

	KUNIT_ASSERT_NOT_NULL(test, user);
	cred_set(user, euid, KUIDT_INIT(1000));
	ksmap_rare_write_string(path, "/old", 4);
	own = override_creds(user);
	result = write_sysctl(proc_do_path, &table, "/new", &position);
	revert_creds(own);
	put_cred(user);

	KUNIT_EXPECT_EQ(test, result, -EPERM);
	KUNIT_EXPECT_STREQ(test, &path[0], "/old");
}

static void a_parameter_takes_only_what_fits(struct kunit *test)
{
	const struct kparam_string string = { sizeof(path), path };
	const struct kernel_param param = { .name = "path", .str = &string };

	KUNIT_EXPECT_EQ(test, ksmap_rare_string_ops.set("/seven7", &param), 0);
	KUNIT_EXPECT_EQ(test, ksmap_rare_string_ops.set("/eight88", &param), -ENOSPC);
	KUNIT_EXPECT_STREQ(test, &path[0], "/seven7");
	KUNIT_EXPECT_EQ(test, ksmap_rare_string_ops.set("/a", &param), 0);
	KUNIT_EXPECT_STREQ(test, &path[0], "/a");
}

/* Gives all of large[] one value after the other. */
static int keep_filling(void *draft)
{
	for (u8 value = 0; !kthread_should_stop(); value++) {
		memset(draft, value, sizeof(large));
		ksmap_rare_write(large, draft, sizeof(large));
		usleep_range(20, 50);
	}
	return 0;
}

static void a_read_is_never_torn(struct kunit *test)
{
	u8 *draft = kunit_kzalloc(test, sizeof(large), GFP_KERNEL);
	u8 *copy = kunit_kzalloc(test, sizeof(large), GFP_KERNEL);
	unsigned int cpu = second_cpu(test), changes = 0, torn = 0;
	struct task_struct *writer;

	KUNIT_ASSERT_TRUE(test, draft && copy);
	ksmap_rare_write(large, draft, sizeof(large));
	writer = kthread_run_on_cpu(keep_filling, draft, cpu, "rare/%u");
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, writer);
	while (changes < 100) {
		u8 before = copy[0];

		ksmap_rare_read(copy, large, sizeof(large));
		changes += copy[0] != before;
		torn += !!memchr_inv(copy, copy[0], sizeof(large));
		cond_resched();
	}
	kthread_stop(writer);
	KUNIT_EXPECT_EQ(test, torn, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_write_arrives),
	KUNIT_CASE(a_write_can_span_pages),
	KUNIT_CASE(other_memory_is_refused),
	KUNIT_CASE(a_sysctl_is_written_as_by_proc_dostring),
	KUNIT_CASE(a_changed_table_does_not_aim_the_write),
	KUNIT_CASE(a_changed_mode_lets_no_user_write),
	KUNIT_CASE(a_parameter_takes_only_what_fits),
	KUNIT_CASE(a_read_is_never_torn),
	{}
};

IRONHEAP_SUITE(ksmap_rare, cases);
