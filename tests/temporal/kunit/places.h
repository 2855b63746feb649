/* SPDX-License-Identifier: GPL-2.0 */
/* The kinds of memory in which a test can leave a pointer for the scan to find. */
#ifndef MM_IRONHEAP_TESTS_TEMPORAL_PLACES_H
#define MM_IRONHEAP_TESTS_TEMPORAL_PLACES_H

#include <kunit/test.h>

/* The pointers that each place holds. */
#define POINTERS	6
#define MAX_PLACES	20

/**
 * struct place - One kind of memory.
 * @name: For messages.
 * @open: Returns what @keep needs, which lasts until the case ends.
 * @keep: Stores pointer number @i, to a live object. NULL wipes it.
 * @for_good: The pointers cannot be wiped.
 */
struct place {
	const char *name;
	void *(*open)(struct kunit *test);
	void (*keep)(void *store, unsigned int i, void *object);
	bool for_good;
};

/* The @keep of each place whose store is a plain array. */
void keep_in_array(void *store, unsigned int i, void *object);

/* It ends with an empty one. */
extern const struct place places[];

#endif /* MM_IRONHEAP_TESTS_TEMPORAL_PLACES_H */
