// SPDX-License-Identifier: GPL-2.0
/* The protected part of each seccomp filter, and the verdicts that come from it. */

#include <linux/bitmap.h>
#include <linux/filter.h>
#include <linux/init.h>
#include <linux/ksmap.h>
#include <linux/ksmap_seccomp.h>
#include <linux/mutex.h>
#include <linux/nospec.h>

static struct kmem_cache *cache __ro_after_init;

static int __init make_cache(void)
{
	if (ksmap_enabled())
		cache = kmem_cache_create("seccomp_rules", sizeof(struct ksmap_rules), 0,
					  SLAB_KSMAP | SLAB_ACCOUNT | SLAB_PANIC, NULL);
	return 0;
}
subsys_initcall(make_cache);

/* A filter's pointer to its rules lies in ordinary memory. No verdict comes through it. */
static bool belong_to(const struct ksmap_rules *rules, const struct seccomp_filter *filter)
{
	return ksmap_contains(rules) && rules->filter == filter;
}

struct ksmap_rules *ksmap_rules_new(struct seccomp_filter *filter, const struct bpf_prog *prog)
{
	const struct ksmap_rules draft = {
		.filter = filter,
		.run = prog->bpf_func,
		.instructions = prog->insnsi,
	};
	struct ksmap_rules *rules = kmem_cache_alloc(cache, GFP_KERNEL | __GFP_NOWARN);

	if (rules)
		ksmap_write(cache, rules, &draft, sizeof(draft));
	return rules;
}

static void allow_no_more(struct ksmap_allowed_calls *calls, const struct ksmap_allowed_calls *than)
{
	bitmap_and(calls->native, calls->native, than->native, SECCOMP_ARCH_NATIVE_NR);
#ifdef SECCOMP_ARCH_COMPAT
	bitmap_and(calls->compat, calls->compat, than->compat, SECCOMP_ARCH_COMPAT_NR);
#endif
}

/*
 * Puts @rules on top of the current task's, under its siglock. If they are not
 * @filter's, the report comes when the caller frees that.
 */
int ksmap_rules_attach(const struct ksmap_rules *rules, const struct seccomp_filter *filter,
		       struct notification *notif, const void *action_cache)
{
	struct ksmap_rules draft;
	int err;

	if (!belong_to(rules, filter))
		return -EFAULT;
	draft = *rules;
	draft.prev = ksmap_rules_of(current);
	draft.notif = notif;
	memcpy(&draft.allowed, action_cache, sizeof(draft.allowed));
	/* Linux began with its own copy of the previous filter's. */
	if (draft.prev)
		allow_no_more(&draft.allowed, &draft.prev->allowed);

	err = ksmap_write(cache, rules, &draft, sizeof(draft));
	if (!err)
		ksmap_privilege_set(current, seccomp_rules, rules);
	return err;
}

void ksmap_rules_drop_listener(const struct ksmap_rules *rules, const struct seccomp_filter *filter)
{
	if (belong_to(rules, filter))
		ksmap_set(cache, rules->notif, NULL);
	else
		ksmap_report_changed(KSMAP_CHANGED_SECCOMP, filter);
}

void ksmap_rules_free(struct ksmap_rules *rules, const struct seccomp_filter *filter)
{
	if (belong_to(rules, filter))
		kmem_cache_free(cache, rules);
	else
		ksmap_report_changed(KSMAP_CHANGED_SECCOMP, filter);
}

/* The filter below @filter. If those are not its rules, the chain ends there and the rest leaks. */
struct seccomp_filter *ksmap_rules_prev(const struct ksmap_rules *rules,
					const struct seccomp_filter *filter)
{
	return belong_to(rules, filter) && rules->prev ? rules->prev->filter : NULL;
}

static __always_inline bool has_call(const unsigned long *calls, unsigned int count,
				     unsigned int nr)
{
	return nr < count && test_bit(array_index_nospec(nr, count), calls);
}

static bool always_allow(const struct ksmap_rules *rules, const struct seccomp_data *call)
{
	if (likely(call->arch == SECCOMP_ARCH_NATIVE))
		return has_call(rules->allowed.native, SECCOMP_ARCH_NATIVE_NR, call->nr);
#ifdef SECCOMP_ARCH_COMPAT
	if (call->arch == SECCOMP_ARCH_COMPAT)
		return has_call(rules->allowed.compat, SECCOMP_ARCH_COMPAT_NR, call->nr);
#endif
	return false;
}

/* The lower, the stricter. */
static s32 action_of(u32 verdict)
{
	return verdict & SECCOMP_RET_ACTION_FULL;
}

/* As seccomp_run_filters(). */
u32 ksmap_rules_run(const struct seccomp_data *call, struct seccomp_filter **match)
{
	const struct ksmap_rules *rules = ksmap_rules_of(current);
	u32 strictest = SECCOMP_RET_ALLOW;

	if (WARN_ON(!rules))
		return SECCOMP_RET_KILL_PROCESS;
	if (always_allow(rules, call))
		return SECCOMP_RET_ALLOW;

	migrate_disable();
	for (; rules; rules = rules->prev) {
		u32 verdict = bpf_dispatcher_nop_func(call, rules->instructions, rules->run);

		if (action_of(verdict) < action_of(strictest)) {
			strictest = verdict;
			*match = rules->filter;
		}
	}
	migrate_enable();
	return strictest;
}

bool ksmap_rules_have_listener(void)
{
	for (const struct ksmap_rules *rules = ksmap_rules_of(current); rules; rules = rules->prev)
		if (READ_ONCE(rules->notif))
			return true;
	return false;
}

/* @filter is a match of ksmap_rules_run(). Its listener leaves under @lock. */
void ksmap_rules_check_listener(const struct seccomp_filter *filter, struct notification **copy,
				struct mutex *lock)
{
	const struct ksmap_rules *rules = ksmap_rules_of(current);

	while (rules->filter != filter)
		rules = rules->prev;
	if (likely(READ_ONCE(*copy) == READ_ONCE(rules->notif)))
		return;
	scoped_guard(mutex, lock) {
		if (*copy == rules->notif)
			return;
		*copy = rules->notif;
	}
	ksmap_report_changed(KSMAP_CHANGED_SECCOMP, copy);
}
