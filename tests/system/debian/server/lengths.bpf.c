// SPDX-License-Identifier: GPL-2.0
/* An XDP program that counts frames by their length. */

#include <linux/bpf.h>

#define SECTION(name) __attribute__((section(name), used))

static void *(*const lookup)(void *map, const void *key) = (void *)BPF_FUNC_map_lookup_elem;
static long (*const update)(void *map, const void *key, const void *value,
			    __u64 flags) = (void *)BPF_FUNC_map_update_elem;

/* Not preallocated, so that the elements come from the slab allocator. */
struct {
	int (*type)[BPF_MAP_TYPE_HASH];
	int (*map_flags)[BPF_F_NO_PREALLOC];
	int (*max_entries)[2048];
	__u32 *key;
	__u64 *value;
} lengths SECTION(".maps");

SECTION("xdp") int count(struct xdp_md *frame)
{
	__u32 length = frame->data_end - frame->data;
	__u64 zero = 0, *frames;

	update(&lengths, &length, &zero, BPF_NOEXIST);
	frames = lookup(&lengths, &length);
	if (frames)
		__sync_fetch_and_add(frames, 1);
	return XDP_PASS;
}

char licence[] SECTION("license") = "GPL";
