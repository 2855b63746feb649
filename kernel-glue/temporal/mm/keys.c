// SPDX-License-Identifier: GPL-2.0
/* PKRU and PKRS, for the methods that close aliases by a key. */

#include <linux/cpuhotplug.h>
#include <linux/export.h>
#include <linux/ironheap_pkru.h>
#include <linux/kprobes.h>
#include <linux/percpu.h>
#include <linux/smp.h>
#include <asm/msr.h>
#include <asm/tlbflush.h>

#include "internal.h"

static_assert(GENMASK(2 * IRONHEAP_PKRU_USER_KEYS - 1, 0) == IRONHEAP_PKRU_USER_BITS);

static enum ironheap_method method __ro_after_init;

/* It changes only while no CPU comes or goes. */
static u32 rights;

#ifdef CONFIG_IRONHEAP_TEMPORAL_PKU

DEFINE_STATIC_KEY_FALSE_RO(ironheap_pkru_key);

/* <linux/ironheap_pkru.h> describes these. */
DEFINE_PER_CPU(u32, ironheap_kernel_rights) __visible;
DEFINE_PER_CPU(u32, ironheap_user_rights) __visible;

u32 ironheap_rdpkru(void)
{
	guard(irqsave)();
	return (native_rdpkru() & IRONHEAP_PKRU_USER_BITS) |
	       (__this_cpu_read(ironheap_user_rights) & ~IRONHEAP_PKRU_USER_BITS);
}
EXPORT_SYMBOL(ironheap_rdpkru);

void ironheap_wrpkru(u32 pkru)
{
	guard(irqsave)();
	__this_cpu_write(ironheap_user_rights, pkru);
	native_wrpkru((pkru & IRONHEAP_PKRU_USER_BITS) | __this_cpu_read(ironheap_kernel_rights));
}
EXPORT_SYMBOL(ironheap_wrpkru);

static void load_pkru(u32 wanted)
{
	if (!cpu_feature_enabled(X86_FEATURE_OSPKE))
		panic("Ironheap's pku method has no protection keys\n");
	__this_cpu_write(ironheap_kernel_rights, wanted);
	ironheap_wrpkru(ironheap_rdpkru());
}

/* It starts without CR4.PKE, and the entry code must not touch PKRU until that is set. */
static int forget_rights(unsigned int cpu)
{
	per_cpu(ironheap_kernel_rights, cpu) = 0;
	return 0;
}

static void __init share_pkru(void)
{
	static_branch_enable(&ironheap_pkru_key);
}

#else

static void load_pkru(u32 wanted) { }
static int forget_rights(unsigned int cpu) { return 0; }
static void __init share_pkru(void) { }

#endif /* CONFIG_IRONHEAP_TEMPORAL_PKU */

/* Interrupts are off. */
static void reload(void *unused)
{
	u32 wanted = READ_ONCE(rights);

	if (method == IRONHEAP_METHOD_PKU)
		load_pkru(wanted);
	else if (method == IRONHEAP_METHOD_PKS)
		wrmsrl(MSR_PKRS, wanted | hook_shut_pks_rights());
}

/* A CPU that loads them ahead of its reload() only does early what that will. */
notrace u32 temporal_pks_rights(void)
{
	return method == IRONHEAP_METHOD_PKS ? READ_ONCE(rights) : 0;
}
NOKPROBE_SYMBOL(temporal_pks_rights);

void ironheap_load_keys_everywhere(u32 wanted)
{
	WRITE_ONCE(rights, wanted);
	on_each_cpu(reload, NULL, true);
}

void __init temporal_start_keys(enum ironheap_method chosen, u32 first_rights)
{
	method = chosen;
	rights = first_rights;
	if (method == IRONHEAP_METHOD_PKU)
		share_pkru();
}

/* As it starts, and as it wakes from sleep. */
void temporal_setup_cpu(void)
{
	guard(irqsave)();
	reload(NULL);
	if (method == IRONHEAP_METHOD_PKS)
		cr4_set_bits(CR4_PKS);
}

static int __init watch_cpus(void)
{
	int state = 0;

	if (method == IRONHEAP_METHOD_PKU)
		state = cpuhp_setup_state_nocalls(CPUHP_BP_PREPARE_DYN, "mm/ironheap:pkru",
						  forget_rights, NULL);
	return min(state, 0);
}
early_initcall(watch_cpus);
