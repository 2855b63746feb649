// SPDX-License-Identifier: GPL-2.0
/*
 * Credentials, as <linux/cred.h> and kernel/cred.c need them.
 *
 * When Rust refuses to change them, the caller cannot go on: it may be dropping
 * privileges, and has no way to fail.
 */

#include <linux/export.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "internal.h"

static_assert(offsetof(struct cred, usage) == 0);
static_assert(offsetofend(struct cred, rcu) == sizeof(struct cred));

static struct kmem_cache *creds __ro_after_init, *counts __ro_after_init;
static rcu_callback_t release_cred __ro_after_init;
unsigned long ksmap_secrets[3] __ro_after_init;
size_t ksmap_blob_bytes __ro_after_init;

void __init ksmap_make_cred_caches(rcu_callback_t release)
{
	slab_flags_t flags = SLAB_HWCACHE_ALIGN | SLAB_PANIC | SLAB_ACCOUNT;

	release_cred = release;
	creds = kmem_cache_create("cred", sizeof(struct ksmap_cred), 0, flags | SLAB_KSMAP, NULL);
	counts = KMEM_CACHE(ksmap_cred_count, flags | SLAB_NO_MERGE);
	ksmap_make_record_caches();
	for (unsigned int i = 0; i < ARRAY_SIZE(ksmap_secrets); i++)
		ksmap_secrets[i] = get_random_long();
	ironheap_ksmap_adopt_caches(creds, ksmap_record_cache, ksmap_contexts_cache, ksmap_secrets);
	ksmap_adopt_groups();
}

void __init ksmap_adopt_blobs(size_t bytes)
{
	if (!WARN_ON(bytes > KSMAP_BLOB_BYTES))
		ksmap_blob_bytes = bytes;
}

static struct ksmap_cred_count *count_of(const struct cred *cred)
{
	return container_of(cred, struct ksmap_cred, cred)->count;
}

struct cred *ksmap_cred_new(const struct cred *from)
{
	struct ksmap_cred_count *count = kmem_cache_alloc(counts, GFP_KERNEL);
	struct cred *cred;

	if (!count)
		return NULL;
	cred = ironheap_cred_new(current, from, ksmap_blob_bytes, count, get_random_u32(),
				 _RET_IP_);
	if (!cred) {
		kmem_cache_free(counts, count);
		return NULL;
	}
	if (ksmap_admit(creds, GFP_KERNEL, cred))
		return cred;
	if (ksmap_cred_put(cred, 1))
		ksmap_cred_free(cred);
	return NULL;
}

static void write_part(const struct cred *cred, const void *place, const void *value, size_t size,
		       unsigned long caller)
{
	if (memcmp(place, value, size))
		must(ironheap_cred_write(current, cred, place - (void *)cred, value, size, caller));
}

void ksmap_cred_write(struct cred *cred, size_t offset, const void *value, size_t size)
{
	/* init_cred can be written until the kernel has booted. */
	if (!ksmap_enabled() || cred == &init_cred)
		memcpy((void *)cred + offset, value, size);
	else
		write_part(cred, (void *)cred + offset, value, size, _RET_IP_);
}
EXPORT_SYMBOL(ksmap_cred_write);

void ksmap_blob_write(const struct cred *cred, const void *place, const void *value, size_t size)
{
	if (!ksmap_holds_blobs() || cred == &init_cred)
		memcpy((void *)place, value, size);
	else
		write_part(cred, place, value, size, _RET_IP_);
}

bool ksmap_cred_get(const struct cred *cred, int nr, enum ksmap_get how)
{
	if (how == KSMAP_GET_UNLESS_DEAD)
		return ironheap_cred_get_unless_dead(cred, _RET_IP_);
	ironheap_cred_get(cred, nr, how == KSMAP_GET_SHARED, _RET_IP_);
	return true;
}
EXPORT_SYMBOL(ksmap_cred_get);

bool ksmap_cred_put(const struct cred *cred, int nr)
{
	return ironheap_cred_put(cred, nr, _RET_IP_);
}
EXPORT_SYMBOL(ksmap_cred_put);

/* For ksmap_counts(). */
EXPORT_SYMBOL(init_cred);

unsigned long ksmap_cred_seal(const void *holder, const struct cred *cred)
{
	return ironheap_cred_seal(holder, cred);
}
EXPORT_SYMBOL(ksmap_cred_seal);

bool ksmap_cred_seal_fits(const void *holder, const struct cred *cred, unsigned long seal)
{
	return ironheap_cred_seal_fits(holder, cred, seal, _RET_IP_);
}
EXPORT_SYMBOL(ksmap_cred_seal_fits);

static void release_after_rcu(struct rcu_head *head)
{
	struct ksmap_cred_count *count = container_of(head, struct ksmap_cred_count, rcu);
	struct cred *cred = READ_ONCE(count->cred);

	if (ironheap_cred_is_dead(cred, count, _THIS_IP_))
		release_cred(&cred->rcu);
}

/* RCU's own queue serves each CPU, within its budget. */
void ksmap_cred_retire(struct cred *cred)
{
	struct ksmap_cred_count *count = count_of(cred);

	if (cred->non_rcu) {
		release_cred(&cred->rcu);
		return;
	}
	count->cred = cred;
	call_rcu(&count->rcu, release_after_rcu);
}

void ksmap_cred_free(struct cred *cred)
{
	struct ksmap_cred_count *count = count_of(cred);

	ksmap_uncharge_early(creds, cred);
	if (ironheap_cred_free(cred, _RET_IP_))
		kmem_cache_free(counts, count);
}

struct cred_work {
	struct callback_head head;
	struct cred *cred;
};

struct callback_head *cred_into_work(struct cred *cred)
{
	struct cred_work *work = kmalloc(sizeof(*work), GFP_KERNEL_ACCOUNT);

	if (!work)
		return NULL;
	if (ksmap_enabled())
		must(ironheap_cred_hand_over(current, cred, _RET_IP_));
	work->cred = cred;
	return &work->head;
}

struct cred *cred_from_work(struct callback_head *head)
{
	struct cred_work *work __free(kfree) = container_of(head, struct cred_work, head);
	struct cred *cred = READ_ONCE(work->cred);

	if (ksmap_enabled())
		must(ironheap_cred_take_over(current, cred, _RET_IP_));
	return cred;
}
