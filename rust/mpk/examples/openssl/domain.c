// SPDX-License-Identifier: MIT OR Apache-2.0
/* While a domain is current, OpenSSL's allocations come from its group. */

#include <err.h>
#include <mpk.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>

#include "domain.h"

#define SIZE_STEP 32

struct block {
	size_t size;
	struct block *next_free;
	char data[];
};

static _Thread_local struct domain *current;

void require(bool holds, const char *what)
{
	if (holds)
		return;
	ERR_print_errors_fp(stderr);
	errx(EXIT_FAILURE, "cannot %s", what);
}

static void check(bool succeeded)
{
	if (!succeeded)
		errx(EXIT_FAILURE, "libmpk: %s", mpk_last_error());
}

static struct block *block_of(void *pointer)
{
	bool inside = current && (size_t)((char *)pointer - current->start) < current->size;

	return inside ? (struct block *)pointer - 1 : NULL;
}

static void *allocate(size_t size, const char *file, int line)
{
	size_t steps = (size + SIZE_STEP - 1) / SIZE_STEP;
	struct block *block;

	if (!current)
		return malloc(size);
	if (size > current->size)
		return NULL;
	if (steps < CACHED_SIZES && current->free_lists[steps]) {
		block = current->free_lists[steps];
		current->free_lists[steps] = block->next_free;
	} else {
		block = mpk_malloc(current->id, sizeof(*block) + steps * SIZE_STEP);
		if (!block)
			return NULL;
		block->size = steps * SIZE_STEP;
	}
	current->live_blocks++;
	return block->data;
}

static void release(void *pointer, const char *file, int line)
{
	struct block *block = block_of(pointer);

	if (!block) {
		free(pointer);
		return;
	}
	current->live_blocks--;
	if (block->size / SIZE_STEP >= CACHED_SIZES) {
		check(!mpk_free(block));
		return;
	}
	block->next_free = current->free_lists[block->size / SIZE_STEP];
	current->free_lists[block->size / SIZE_STEP] = block;
}

static void *resize(void *pointer, size_t size, const char *file, int line)
{
	struct block *block = block_of(pointer);
	void *moved;

	if (pointer && !block)
		return realloc(pointer, size);
	moved = allocate(size, file, line);
	if (moved && block) {
		memcpy(moved, pointer, size < block->size ? size : block->size);
		release(pointer, file, line);
	}
	return moved;
}

void route_allocations(void)
{
	check(!mpk_init(-1));
	require(CRYPTO_set_mem_functions(allocate, resize, release), "replace the allocator");
}

void domain_create(struct domain *domain, size_t size)
{
	static int next_id;

	*domain = (struct domain){ .id = next_id++, .size = size };
	domain->start = mpk_mmap(domain->id, NULL, size, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	check(domain->start != MAP_FAILED);
}

void domain_destroy(struct domain *domain)
{
	require(!domain->live_blocks, "unmap a domain that OpenSSL still uses");
	check(!mpk_munmap(domain->id));
}

struct domain *domain_enter(struct domain *domain)
{
	struct domain *outer = current;

	check(!mpk_begin(domain->id, PROT_READ | PROT_WRITE));
	current = domain;
	return outer;
}

void domain_leave(struct domain *outer)
{
	check(!mpk_end(current->id));
	current = outer;
}
