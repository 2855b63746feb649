// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Lets only the compiling thread write the code of an unmodified LuaJIT:
 *
 *	LUAJIT_MPK=cache LD_PRELOAD=./luajit-mpk.so luajit program.lua
 *
 * LuaJIT keeps code in areas, and makes one writable by mprotect() while it
 * compiles. Here that becomes mpk_begin() and mpk_end(). With `cache`, all areas
 * are blocks of one group. With `area`, each is a group.
 */

#include <err.h>
#include <errno.h>
#include <mpk.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096UL
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define READ_EXECUTE (PROT_READ | PROT_EXEC)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
/* Code must be within a jump of the interpreter, and LuaJIT asks for nothing else there. */
#define REACH (2UL << 30)
#define PAGES_IN_REACH (2 * REACH / PAGE)
#define CACHE 0
/* Only what is used costs memory. */
#define CACHE_BYTES (256UL << 20)

enum state { NO_AREA, CLOSED, OPEN };

static bool has_one_group;
static uintptr_t interpreter;
/* By the number of an area's first page. */
static unsigned char states[PAGES_IN_REACH];

static size_t page_number(const void *address)
{
	return ((uintptr_t)address - (interpreter - REACH)) / PAGE;
}

static bool is_in_reach(const void *address)
{
	return interpreter && address && page_number(address) < PAGES_IN_REACH;
}

static bool is_area(const void *address)
{
	return is_in_reach(address) && states[page_number(address)] != NO_AREA;
}

static int group_of(const void *area)
{
	return has_one_group ? CACHE : page_number(area);
}

/* Pages that all threads can run and read. */
static void *new_group(int id, void *place, size_t size)
{
	void *pages = mpk_mmap(id, place, size, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	if (pages == MAP_FAILED)
		return NULL;
	if (!mpk_mprotect(id, READ_EXECUTE))
		return pages;
	mpk_munmap(id);
	return NULL;
}

static void __attribute__((constructor)) start(void)
{
	const char *mode = getenv("LUAJIT_MPK") ?: "cache";
	uintptr_t entry = getauxval(AT_ENTRY) & -PAGE;
	/* Below the program if there is room, as its heap grows upwards. */
	uintptr_t place = entry > REACH ? entry - 2 * CACHE_BYTES : entry + 2 * CACHE_BYTES;

	has_one_group = !strcmp(mode, "cache");
	if (!has_one_group && strcmp(mode, "area"))
		errx(EXIT_FAILURE, "LUAJIT_MPK is `%s`, not cache or area", mode);
	if (mpk_init(-1) || (has_one_group && !new_group(CACHE, (void *)place, CACHE_BYTES)))
		errx(EXIT_FAILURE, "libmpk: %s", mpk_last_error());
	interpreter = entry;
}

/* Unlike mprotect(), libmpk's calls nest, so one that changes nothing is left out. */
static int set_state(void *area, enum state wanted)
{
	unsigned char *state = &states[page_number(area)];

	if (wanted == OPEN && *state != OPEN && mpk_begin(group_of(area), READ_WRITE))
		return -1;
	if (wanted != OPEN && *state == OPEN && mpk_end(group_of(area)))
		return -1;
	*state = wanted;
	return 0;
}

static int free_area(void *area, size_t size)
{
	if (set_state(area, NO_AREA))
		return -1;
	if (!has_one_group)
		return mpk_munmap(group_of(area));
	/* Every block is whole pages, and old code must not stay behind. */
	return madvise(area, size, MADV_DONTNEED) ?: mpk_free(area);
}

void *mmap64(void *hint, size_t size, int prot, int flags, int file, off64_t offset)
{
	void *area;

	if (!is_in_reach(hint) || prot != READ_WRITE || flags != ANONYMOUS || size % PAGE)
		return (void *)syscall(SYS_mmap, hint, size, prot, flags, file, offset);
	area = has_one_group ? mpk_malloc(CACHE, size) : new_group(group_of(hint), hint, size);
	if (area && !set_state(area, OPEN))
		return area;
	if (area)
		free_area(area, size);
	return MAP_FAILED;
}

int mprotect(void *address, size_t size, int prot)
{
	if (!is_area(address))
		return syscall(SYS_mprotect, address, size, prot);
	if (prot == READ_WRITE || prot == READ_EXECUTE)
		return set_state(address, prot == READ_WRITE ? OPEN : CLOSED);
	errno = EACCES;
	return -1;
}

int munmap(void *address, size_t size)
{
	return is_area(address) ? free_area(address, size) : syscall(SYS_munmap, address, size);
}
