// SPDX-License-Identifier: GPL-2.0
/*
 * Accesses that Linux lets fault, aimed at a freed object and at credentials. Writing a
 * name to the parameter "try" makes one, and fails unless it ended as Linux promises.
 */

#include <linux/bpf.h>
#include <linux/cred.h>
#include <linux/filter.h>
#include <linux/kprobes.h>
#include <linux/ksmap_map.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <asm/word-at-a-time.h>

/* Two functions that Linux does not export, from /proc/kallsyms. */
static unsigned long add_bpf_symbol, write_nofault;
module_param(add_bpf_symbol, ulong, 0);
module_param(write_nofault, ulong, 0);

/* The next rotation closes the first. No slab follows the second. */
static u64 *stale;
static u8 *last;

/* The JIT's code for a load through a BTF pointer, without the verifier's need for BTF. */
static bool bpf_reads_zero(const void *address)
{
	const struct bpf_insn code[] = {
		BPF_MOV64_IMM(BPF_REG_0, 1),
		BPF_RAW_INSN(BPF_LDX | BPF_PROBE_MEM | BPF_DW, BPF_REG_0, BPF_REG_1, 0, 0),
		BPF_EXIT_INSN(),
	};
	struct bpf_prog *program = bpf_prog_alloc(bpf_prog_size(ARRAY_SIZE(code)), 0);
	int err = 0;

	if (!program)
		return false;
	/* Without a type it counts as a classic program, which has no fixups. */
	program->type = BPF_PROG_TYPE_KPROBE;
	program->len = ARRAY_SIZE(code);
	program->aux->num_exentries = 1;
	memcpy(program->insnsi, code, sizeof(code));
	program = bpf_prog_select_runtime(program, &err);
	if (err || !program->jited)
		return false;
	/* That is how its exception table is found. The program stays for good. */
	((void (*)(struct bpf_prog *))add_bpf_symbol)(program);
	return bpf_prog_run_pin_on_cpu(program, address) == 0;
}

static bool cannot_write(const void *address)
{
	long (*write)(const void *to, const void *from, size_t size) = (void *)write_nofault;
	u8 zero = 0;

	return write(address, &zero, sizeof(zero)) == -EFAULT;
}

static bool cannot_read(const void *address)
{
	u64 word;

	return copy_from_kernel_nofault(&word, address, sizeof(word)) == -EFAULT;
}

static int pass(struct kprobe *probe, struct pt_regs *regs)
{
	return 0;
}

/* With a kprobe on each instruction, it is a copy of the load that faults. */
static bool cannot_read_under_kprobes(const void *address)
{
	static struct kprobe probes[192];
	unsigned int count = 0;
	bool failed;

	for (unsigned int offset = 0; offset < ARRAY_SIZE(probes); offset++) {
		probes[count] = (struct kprobe){
			.symbol_name = "copy_from_kernel_nofault",
			.offset = offset,
			.pre_handler = pass,
		};
		count += !register_kprobe(&probes[count]);
	}
	failed = count && cannot_read(address);
	while (count)
		unregister_kprobe(&probes[--count]);
	return failed;
}

/* The one mapping of credentials that cannot even be read. */
static const void *cred_behind_gate(void)
{
#ifdef CONFIG_IRONHEAP_KSMAP
	return (void *)current_cred() + (KSMAP_WRITE_MAP - KSMAP_READ_MAP);
#else
	return current_cred();
#endif
}

static int try(const char *name, const struct kernel_param *parameter)
{
	bool as_promised = false;

	if (sysfs_streq(name, "bpf-after-free"))
		as_promised = bpf_reads_zero(stale);
	else if (sysfs_streq(name, "bpf-past-a-slab"))
		as_promised = cannot_read(last + 1) && bpf_reads_zero(last + 1);
	else if (sysfs_streq(name, "bpf-in-protected-memory"))
		as_promised = cannot_read(cred_behind_gate()) && bpf_reads_zero(cred_behind_gate());
	else if (sysfs_streq(name, "word-past-a-slab"))
		as_promised = cannot_read(last + 1) && load_unaligned_zeropad(last) == *last;
	else if (sysfs_streq(name, "write-after-free"))
		as_promised = cannot_write(stale);
	else if (sysfs_streq(name, "write-in-protected-memory"))
		as_promised = cannot_write(&current_cred()->uid);
	else if (sysfs_streq(name, "kprobe-after-free"))
		as_promised = cannot_read_under_kprobes(stale);
	else if (sysfs_streq(name, "kprobe-in-protected-memory"))
		as_promised = cannot_read_under_kprobes(cred_behind_gate());
	return as_promised ? 0 : -EINVAL;
}

static const struct kernel_param_ops try_ops = { .set = try };
module_param_cb(try, &try_ops, NULL, 0200);

static int __init fixups_init(void)
{
	const size_t size = 2 * KMALLOC_MAX_CACHE_SIZE;

	stale = memset(kmalloc(size, GFP_KERNEL | __GFP_NOFAIL), 0xff, size);
	OPTIMIZER_HIDE_VAR(stale);
	kfree(stale);
	last = memset(kmalloc(size, GFP_KERNEL | __GFP_NOFAIL), 0xff, size) + size - 1;
	return 0;
}
module_init(fixups_init);

MODULE_DESCRIPTION("Makes the accesses that Linux fixes up by contract");
MODULE_LICENSE("GPL");
