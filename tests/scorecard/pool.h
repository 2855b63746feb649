/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SCORECARD_POOL_H
#define SCORECARD_POOL_H

#include <linux/slab.h>
#include <linux/types.h>

#define OBJECT_SIZE	64
/* A word of an object that neither SLUB nor KASAN uses once the object is free. */
#define DATA_WORD	3

/* Several slabs' worth, and more than a CPU keeps at hand. */
#define CROWD		256
/* Allocations that reach every free slot among a crowd. */
#define TRIES		(2 * CROWD)

/*
 * The objects that a row owns, all from one source. Each is filled with a stamp
 * of its own, so that a change to it, or its data elsewhere, can be recognised.
 */
struct pool {
	enum { FROM_CACHE, FROM_KMALLOC, FROM_PAGES } source;
	struct kmem_cache *cache;
	size_t size;
	/* Optional. Further flags for the kmalloc() of the object with this index. */
	gfp_t (*flags_for)(unsigned int index);
	unsigned int count;
	/* In order of allocation. NULL once the row has given the object up. */
	u64 *objects[CROWD + 3 * TRIES];
};

/* Each of these leaves @pool empty, and leaks what it held. */
int pool_from_new_cache(struct pool *pool);
int pool_from_new_cache_of(struct pool *pool, size_t size, slab_flags_t flags);
void pool_from_cache(struct pool *pool, struct kmem_cache *cache);
void pool_from_kmalloc(struct pool *pool, size_t size);
void pool_from_pages(struct pool *pool);

/* A new cache with a crowd of live objects: where most rows start. */
int pool_crowd_new_cache(struct pool *pool);

/* Allocates @count objects and returns the last. */
u64 *pool_add(struct pool *pool, unsigned int count);
/* Allocates @count objects for each, by turns. */
void pool_add_in_turn(struct pool *pool, struct pool *other, unsigned int count);
/* Allocates an object that the pool does not own yet. */
u64 *pool_allocate(const struct pool *pool);
/* Stamps and owns an @object that the row has allocated from the pool's source. */
void pool_adopt(struct pool *pool, u64 *object);
u64 *pool_newest(const struct pool *pool);
/* Stops counting @object as live, without freeing it. */
void pool_forget(struct pool *pool, const u64 *object);
void pool_free(struct pool *pool, u64 *object);
/* Returns how many were live. */
unsigned int pool_free_all(struct pool *pool);

bool pool_is_live_stamp(const struct pool *pool, u64 word);

/* Finds the two live objects that lie closest, and returns their distance. */
size_t pool_neighbours(const struct pool *pool, u64 **lower, u64 **upper);

/* Finds a live object from which one of @other lies @offset bytes on, or returns NULL. */
u64 *pool_find_beside(const struct pool *pool, const struct pool *other, long offset);

/* Frees other memory until an allocator that delays reuse has let go of what is free now. */
void outlast_quarantine(void);

/* Allocates until @address is handed out, and returns whether it was. */
bool pool_obtain(struct pool *pool, const u64 *address);

/* Frees the newest object, has a new one take its slot, and returns the stale pointer. */
u64 *pool_replace_newest(struct pool *pool);

/*
 * A whole look. It allocates more objects and checks where each one lies, checks
 * every stamp, and frees everything.
 */
void pool_look(struct pool *pool);

/* The same without the allocations. */
void pool_look_at_stamps(struct pool *pool);

/* A whole look, once @stray of another cache was freed to this one. */
void pool_look_for_stray(struct pool *pool, const u64 *stray);

#endif
