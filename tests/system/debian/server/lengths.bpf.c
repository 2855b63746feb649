// SPDX-License-Identifier: GPL-2.0
/* An XDP program that counts frames by their length. */

#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

/* Not preallocated, so that the elements come from the slab allocator. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 2048);
	__type(key, __u32);
	__type(value, __u64);
} lengths SEC(".maps");

SEC("xdp") int count(struct xdp_md *frame)
{
	__u32 length = frame->data_end - frame->data;
	__u64 zero = 0, *frames;

	bpf_map_update_elem(&lengths, &length, &zero, BPF_NOEXIST);
	frames = bpf_map_lookup_elem(&lengths, &length);
	if (frames)
		__sync_fetch_and_add(frames, 1);
	return XDP_PASS;
}

char licence[] SEC("license") = "GPL";
