/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/*
 * Generated from src/c/mpt.rs. Unless it says otherwise, a call that fails
 * returns -1 and sets errno.
 */

#ifndef MPT_MPT_H
#define MPT_MPT_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/*
 * When no key is free, every (evict_rate + 1)th miss of mpt_mprotect() evicts.
 */
int mpt_init(int evict_rate);

/*
 * Maps private, anonymous memory and returns its id, counted from 0. All
 * threads have prot on it until the first mpt_begin() or mpt_mprotect().
 */
int mpt_mmap(void **addr, size_t length, int prot, int flags);

/*
 * For all threads. 2: the group had a key; 1: it got one; 0: by mprotect().
 */
int mpt_mprotect(int id, int prot);

/*
 * For this thread, except that PROT_EXEC applies to all. Returns 2 or 1.
 */
int mpt_begin(int id, int prot);

/*
 * As mpk_end(), but it needs no mpt_begin(). Returns 2 or 1.
 */
int mpt_end(int id);

/*
 * Unmaps the group.
 */
int mpt_destroy(int id);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* MPT_MPT_H */
