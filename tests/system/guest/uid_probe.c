// SPDX-License-Identifier: GPL-2.0
/*
 * uid_probe FUNCTION CRED_OFFSET UID_OFFSET: puts a BPF program on a kprobe there, which
 * reads current->cred->uid. Calls getppid() as user 4321, and prints what the program read.
 */

#include <err.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INSN(kind, to, from, value)	{ kind, to, from, 0, value }
#define MOVE(to, from)		INSN(BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0)
#define SET(to, value)		INSN(BPF_ALU64 | BPF_MOV | BPF_K, to, 0, value)
#define ADD(to, value)		INSN(BPF_ALU64 | BPF_ADD | BPF_K, to, 0, value)
#define CALL(helper)		INSN(BPF_JMP | BPF_CALL, 0, 0, BPF_FUNC_##helper)

static long bpf(enum bpf_cmd command, union bpf_attr *arguments)
{
	long result = syscall(SYS_bpf, command, arguments, sizeof(*arguments));

	if (result < 0)
		err(1, "%s(%d)", __func__, command);
	return result;
}

static int load_program(int map, int cred_offset, int uid_offset)
{
	const struct bpf_insn code[] = {
		/* r6 leads to the map's one value. */
		INSN(BPF_LD | BPF_DW | BPF_IMM, 6, BPF_PSEUDO_MAP_VALUE, map), INSN(0, 0, 0, 0),
		CALL(get_current_task),
		MOVE(3, 0), ADD(3, cred_offset), MOVE(1, 6), SET(2, 8), CALL(probe_read_kernel),
		INSN(BPF_LDX | BPF_DW | BPF_MEM, 3, 6, 0),
		ADD(3, uid_offset), MOVE(1, 6), SET(2, 4), CALL(probe_read_kernel),
		SET(0, 0),
		INSN(BPF_JMP | BPF_EXIT, 0, 0, 0),
	};
	static union bpf_attr program;

	program.prog_type = BPF_PROG_TYPE_KPROBE;
	program.insns = (uintptr_t)code;
	program.insn_cnt = sizeof(code) / sizeof(struct bpf_insn);
	program.license = (uintptr_t)"GPL";
	return bpf(BPF_PROG_LOAD, &program);
}

static void attach(int program, const char *function)
{
	struct perf_event_attr probe = { .size = sizeof(probe), .kprobe_func = (uintptr_t)function };
	FILE *type = fopen("/sys/bus/event_source/devices/kprobe/type", "r");
	int event;

	if (!type || fscanf(type, "%u", &probe.type) != 1)
		errx(1, "perf has no kprobes");
	event = syscall(SYS_perf_event_open, &probe, 0, -1, -1, 0);
	if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program))
		err(1, "cannot probe %s", function);
}

int main(int count, char **words)
{
	static union bpf_attr array, lookup;
	uint64_t value;
	uint32_t key = 0;

	if (count != 4)
		errx(2, "it takes a function and two offsets");
	array.map_type = BPF_MAP_TYPE_ARRAY;
	array.key_size = sizeof(key);
	array.value_size = sizeof(value);
	array.max_entries = 1;
	lookup.map_fd = bpf(BPF_MAP_CREATE, &array);
	lookup.key = (uintptr_t)&key;
	lookup.value = (uintptr_t)&value;
	attach(load_program(lookup.map_fd, atoi(words[2]), atoi(words[3])), words[1]);

	if (setreuid(4321, -1))
		err(1, "setreuid");
	getppid();
	bpf(BPF_MAP_LOOKUP_ELEM, &lookup);
	printf("%u\n", (uint32_t)value);
	return 0;
}
