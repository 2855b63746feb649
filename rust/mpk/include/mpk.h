/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/*
 * Generated from src/c/api.rs. Unless it says otherwise, a call that fails
 * returns -1 and sets errno.
 */

#ifndef MPK_H
#define MPK_H

#include <stddef.h>
#include <sys/mman.h>
#include <sys/types.h>

/*
 * For mpk_init_with(): use mprotect() if no key is to be had.
 */
#define MPK_ALLOW_FALLBACK 1

/*
 * For mpk_init_with(): do not look for the kernel's helper.
 */
#define MPK_NO_HELPER 2

/*
 * For mpk_query(): one of MPK_BACKEND_*.
 */
#define MPK_QUERY_BACKEND 0

/*
 * For mpk_query(): the hardware keys taken for groups.
 */
#define MPK_QUERY_KEYS 1

/*
 * For mpk_query(): the groups that exist.
 */
#define MPK_QUERY_GROUPS 2

/*
 * For mpk_query(): how often a group has lost its key to another.
 */
#define MPK_QUERY_EVICTIONS 3

/*
 * For mpk_query(): the size of the protected metadata.
 */
#define MPK_QUERY_METADATA_BYTES 4

/*
 * Keys, and the kernel's helper.
 */
#define MPK_BACKEND_HELPER 1

/*
 * Keys, on a kernel without the helper.
 */
#define MPK_BACKEND_SIGNALS 2

/*
 * No keys: a group that one thread opens is open to all.
 */
#define MPK_BACKEND_MPROTECT 3

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/*
 * Starts the library; a later call only sets the rate. When no key is free,
 * that share of mpk_mprotect()'s misses evict another group: from 0 to 1, or
 * -1 for the default, 1. ENOTSUP without PKU; ENOSPC if the keys are taken.
 */
int mpk_init(double evict_rate);

/*
 * As mpk_init(), taking at most max_keys keys for groups (0: no limit).
 */
int mpk_init_with(double evict_rate, unsigned int max_keys, unsigned int flags);

/*
 * Makes the group vkey, which is any number from 0 up, as mmap() would. No
 * thread can read or write it yet. PROT_EXEC applies at once, and a shared
 * mapping can be written only if prot allows. Returns MAP_FAILED on failure.
 */
void *mpk_mmap(int vkey, void *addr, size_t len, int prot, int flags, int fd, off_t offset);

/*
 * Unmaps the group, with its blocks.
 */
int mpk_munmap(int vkey);

/*
 * Gives this thread prot on the group until the matching mpk_end(). Calls nest.
 * EBUSY if every key is held open for other groups.
 */
int mpk_begin(int vkey, int prot);

/*
 * Goes back to the enclosing mpk_begin(), or else to the group's protection.
 */
int mpk_end(int vkey);

/*
 * Sets the group's protection. On return it holds for all threads, even those
 * within mpk_begin(). PROT_EXEC alone is execute-only.
 */
int mpk_mprotect(int vkey, int prot);

/*
 * A block within the group's pages, aligned to 16, or NULL. The group may be
 * closed, and never grows.
 */
void *mpk_malloc(int vkey, size_t size);

/*
 * Frees a block without clearing it. NULL is ignored; anything else that is not
 * the start of a live block gives EINVAL.
 */
int mpk_free(void *ptr);

/*
 * Answers one of MPK_QUERY_*.
 */
long mpk_query(int what);

/*
 * The cause of this thread's last failure, as a string that is never freed.
 */
const char *mpk_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* MPK_H */
