/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the C shims use of Rust, beside the little that mm/slab.h declares. Each
 * function is documented where it is defined, in linux/.
 */
#ifndef MM_IRONHEAP_RUST_H
#define MM_IRONHEAP_RUST_H

#include "glue.h"

struct ironheap_cache;

bool ironheap_start(const struct ironheap_machine *machine, gfp_t gfp);
void ironheap_grace_period_ended(void);
unsigned long ironheap_frame_limit(void);
unsigned long ironheap_metadata_bytes(void);
void *ironheap_alloc_metadata(size_t bytes, gfp_t gfp);
void ironheap_release_metadata(void *place);

int ironheap_cache_create(const struct ironheap_cache_spec *spec, gfp_t gfp,
			  struct ironheap_cache **cache);
bool ironheap_cache_destroy(struct kmem_cache *s);
void ironheap_cache_describe(struct kmem_cache *s,
			     struct ironheap_cache_info *info);
void ironheap_cache_revive(struct kmem_cache *s);
void ironheap_cache_describe_node(struct kmem_cache *s, unsigned int node,
				  struct ironheap_node_info *info);
unsigned long ironheap_cache_count_live(struct kmem_cache *s);
bool ironheap_cache_has_cached_on(struct kmem_cache *s,
				  unsigned int cpu);
bool ironheap_cache_drain(struct kmem_cache *s);
void ironheap_cache_drain_dead_cpu(struct kmem_cache *s,
				   unsigned int cpu);
unsigned long ironheap_cache_shrink(struct kmem_cache *s);
void ironheap_cache_log_leftovers(struct kmem_cache *s);

void *ironheap_alloc(struct ironheap_cache *cache, gfp_t gfp);
void *ironheap_alloc_on_node(struct ironheap_cache *cache, gfp_t gfp, int node);
size_t ironheap_alloc_bulk(struct kmem_cache *s, gfp_t gfp,
			   size_t count, void **objects);
void *ironheap_alloc_large(size_t size, gfp_t gfp, int node);
void *ironheap_extend_slab(void *object, size_t words, gfp_t gfp);

void ironheap_free(const void *object, unsigned long caller);
void ironheap_free_to(struct ironheap_cache *cache, void *object,
		      unsigned long caller);
bool ironheap_try_free(struct kmem_cache *expected, void *object);
bool ironheap_revive(void *object);
void ironheap_free_bulk(struct kmem_cache *s, size_t count,
			void **objects, unsigned long caller);

bool ironheap_debug_review(const char *options);
bool ironheap_debug_choose(const char *options, const char *name,
			   bool serves_a_debugger, struct ironheap_debugging *checks);
bool ironheap_free_debugged(struct kmem_cache *expected, void *object);
void ironheap_narrow(const void *object, size_t size);
unsigned long ironheap_cache_validate(struct kmem_cache *s);
void ironheap_history_of(const void *address, struct ironheap_track *allocated,
			 struct ironheap_track *freed);

enum ironheap_part {
	IRONHEAP_GEOMETRY,
	IRONHEAP_DESCRIPTOR,
	IRONHEAP_MAP,
	IRONHEAP_SHEAF,
	IRONHEAP_NODE,
};

void *ironheap_metadata_of(const void *address, enum ironheap_part part);
size_t ironheap_usable_size(const void *object);
void *ironheap_slot_start(const void *address);
bool ironheap_allows_user_copy(const void *address, size_t length);
bool ironheap_cache_allows_user_copy(struct kmem_cache *s,
				     size_t offset, size_t length);

void ironheap_report_refused_free(struct kmem_cache *expected,
				  void *object, unsigned long caller);
void ironheap_report_wrong_cache(struct kmem_cache *expected,
				 struct kmem_cache *actual, void *object,
				 unsigned long caller);
void ironheap_report_sampled_free(struct kmem_cache *s, void *address,
				  size_t offset, unsigned long caller);
void ironheap_report_user_copy(struct kmem_cache *s,
			       const void *address, size_t offset,
			       size_t length, unsigned long caller);
bool ironheap_set_response(const char *name);
const char *ironheap_response_name(void);
const char *ironheap_violation_name(unsigned int kind);
unsigned long ironheap_violation_count(unsigned int kind);

#endif /* MM_IRONHEAP_RUST_H */
