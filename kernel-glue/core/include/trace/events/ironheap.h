/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ironheap

#if !defined(_TRACE_IRONHEAP_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_IRONHEAP_H

#include <linux/tracepoint.h>

/*
 * Every violation, those that the rate limit keeps out of the log included.
 * @kind is the name of its counter, and @cache is empty if there is none.
 */
TRACE_EVENT(ironheap_violation,
	    TP_PROTO(const char *kind, const char *cache, const char *text,
		     const void *address, unsigned long call_site),

	    TP_ARGS(kind, cache, text, address, call_site),

	    TP_STRUCT__entry(__string(kind, kind)
			     __string(cache, cache)
			     __string(text, text)
			     __field(const void *, ptr)
			     __field(unsigned long, call_site)),

	    TP_fast_assign(__assign_str(kind);
			   __assign_str(cache);
			   __assign_str(text);
			   __entry->ptr = address;
			   __entry->call_site = call_site;),

	    TP_printk("call_site=%pS ptr=%p kind=%s cache=%s: %s",
		      (void *)__entry->call_site, __entry->ptr, __get_str(kind),
		      __get_str(cache), __get_str(text))
);

#endif /* _TRACE_IRONHEAP_H */

#include <trace/define_trace.h>
