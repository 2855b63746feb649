// SPDX-License-Identifier: GPL-2.0
/*
 * Writes to __ksmap_rare variables. They go the way of changes to the kernel's code,
 * through page tables that only the writing CPU has loaded, and need no gate.
 *
 * Lock order: string_mutex, text_mutex, write_lock.
 */

#include <linux/cred.h>
#include <linux/ksmap_rare.h>
#include <linux/memory.h>
#include <linux/module.h>
#include <linux/seqlock.h>
#include <linux/slab.h>
#include <linux/sysctl.h>
#include <asm/text-patching.h>

/* A sysctl's write may keep the start of the old string. */
static DEFINE_MUTEX(string_mutex);
static DEFINE_SEQLOCK(write_lock);

static bool lies_in(const void *address, size_t size, const void *start, size_t room)
{
	size_t offset = (unsigned long)address - (unsigned long)start;

	return offset < room && size <= room - offset;
}

static bool is_rare_in_module(const void *address, size_t size)
{
#ifdef CONFIG_MODULES
	const struct module *module;

	guard(preempt)();
	module = __module_address((unsigned long)address);
	return module && lies_in(address, size, module->mem[MOD_RO_AFTER_INIT].base,
				 module->mem[MOD_RO_AFTER_INIT].size);
#else
	return false;
#endif
}

int ksmap_rare_write(void *to, const void *from, size_t size)
{
	unsigned long flags;

	if (!size)
		return 0;
	if (!lies_in(to, size, __start_ksmap_rare, __end_ksmap_rare - __start_ksmap_rare) &&
	    !is_rare_in_module(to, size)) {
		pr_err("ironheap: refused write: not __ksmap_rare data, address %p, caller %pS\n",
		       to, (void *)_RET_IP_);
		return -EFAULT;
	}
	/* Boot arguments are parsed this early, while all data is still writable. */
	if (!poking_mm) {
		memcpy(to, from, size);
		return 0;
	}

	guard(mutex)(&text_mutex);
	write_seqlock_irqsave(&write_lock, flags);
	text_poke_copy_locked(to, from, size, false);
	write_sequnlock_irqrestore(&write_lock, flags);
	return 0;
}
EXPORT_SYMBOL_GPL(ksmap_rare_write);

/* In one write, so that nobody runs the new path with the old one's tail. */
int ksmap_rare_write_string(char *to, const char *from, size_t length)
{
	char *string __free(kfree) = kmemdup_nul(from, length, GFP_KERNEL | __GFP_NOFAIL);

	return ksmap_rare_write(to, string, length + 1);
}
EXPORT_SYMBOL_GPL(ksmap_rare_write_string);

void ksmap_rare_read(void *to, const void *from, size_t size)
{
	unsigned int writes;

	/* Raw, as lockdep cannot tell that no interrupt waits for the poking page table's lock. */
	do {
		writes = raw_read_seqcount_begin(&write_lock.seqcount);
		memcpy(to, from, size);
	} while (read_seqcount_retry(&write_lock.seqcount, writes));
}
EXPORT_SYMBOL_GPL(ksmap_rare_read);

int ksmap_rare_dostring(char *string, size_t size, const struct ctl_table *table, int write,
			void *buffer, size_t *lenp, loff_t *ppos)
{
	struct ctl_table draft = { .procname = table->procname, .data = string, .maxlen = size };
	int err;

	if (!write)
		return proc_dostring(&draft, write, buffer, lenp, ppos);
	/* What sysctl_perm() has checked already, unless the table's mode was changed. */
	if (!uid_eq(current_euid(), GLOBAL_ROOT_UID))
		return -EPERM;

	guard(mutex)(&string_mutex);
	draft.data = kmemdup(string, size, GFP_KERNEL);
	if (!draft.data)
		return -ENOMEM;
	err = proc_dostring(&draft, write, buffer, lenp, ppos) ?:
	      ksmap_rare_write(string, draft.data, size);
	kfree(draft.data);
	return err;
}
EXPORT_SYMBOL_GPL(ksmap_rare_dostring);

static int set_string(const char *value, const struct kernel_param *param)
{
	size_t length = strnlen(value, param->str->maxlen);

	if (length == param->str->maxlen) {
		pr_err("%s: string doesn't fit in %zu chars.\n", param->name, length - 1);
		return -ENOSPC;
	}
	return ksmap_rare_write(param->str->string, value, length + 1);
}

const struct kernel_param_ops ksmap_rare_string_ops = {
	.set = set_string,
	.get = param_get_string,
};
EXPORT_SYMBOL_GPL(ksmap_rare_string_ops);
