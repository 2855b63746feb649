// SPDX-License-Identifier: GPL-2.0
/* The log, the tracepoint, and the ways to stop. linux/report.rs chooses among them. */

#include <kunit/visibility.h>
#include <linux/bug.h>
#include <linux/init.h>
#include <linux/panic.h>
#include <linux/ratelimit.h>

#include "internal.h"

#define CREATE_TRACE_POINTS
#include <trace/events/ironheap.h>

static DEFINE_RATELIMIT_STATE(rate_limit, DEFAULT_RATELIMIT_INTERVAL,
			      DEFAULT_RATELIMIT_BURST);

bool ironheap_rate_limit_allows(void)
{
	return ___ratelimit(&rate_limit, "Ironheap reports");
}

void ironheap_trace_violation(const char *kind, const char *cache, const char *text,
			      void *address, unsigned long caller)
{
	trace_ironheap_violation(kind, cache, text, address, caller);
}

void ironheap_log_violation(const char *text, void *address, unsigned long caller,
			    const struct ironheap_track *history, enum ironheap_action action)
{
	pr_err("ironheap: %s, address %p, caller %pS\n", text, address,
	       (void *)caller);
	if (history)
		ironheap_log_history(history);
	else
		ironheap_log_tracks(address);
	add_taint(TAINT_BAD_PAGE, LOCKDEP_STILL_OK);

	if (action == IRONHEAP_PANIC)
		panic("Ironheap caught a violation, and on_violation=panic");
	BUG_ON(action == IRONHEAP_OOPS);
	if (action == IRONHEAP_BACKTRACE) {
		dump_stack();
		check_panic_on_warn("Ironheap violation");
	}
}

int __init ironheap_ignore_argument(const char *name, const char *value, const char *wanted)
{
	pr_warn("Ironheap ignores %s=%s: it takes %s\n", name, value ?: "", wanted);
	return -EINVAL;
}

static int __init set_response(char *name)
{
	if (name && ironheap_set_response(name))
		return 0;
	return ironheap_ignore_argument("on_violation", name, "warn, oops or panic");
}
early_param("ironheap.on_violation", set_response);

#if IS_ENABLED(CONFIG_IRONHEAP_KUNIT_TEST)
void ironheap_reset_rate_limit(void)
{
	guard(raw_spinlock_irqsave)(&rate_limit.lock);
	rate_limit.begin = jiffies;
	rate_limit.printed = 0;
}
EXPORT_SYMBOL_IF_KUNIT(ironheap_reset_rate_limit);
#endif
