// SPDX-License-Identifier: GPL-2.0
/* Rows on files and descriptors. */

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rows.h"

#define FILE_PATH	"/tmp/file"
#define NEW_PATH	"/tmp/new"
#define PAGE_BYTES	4096
#define FILE_BYTES	(16 * PAGE_BYTES)

static int file;
static fd_set watched;
static int watched_count;

static void create_file(int bytes)
{
	static const char zeros[FILE_BYTES];

	file = open(FILE_PATH, O_RDWR | O_CREAT | O_TRUNC, 0600);
	CHECK(file >= 0);
	CHECK(write(file, zeros, bytes) == bytes);
}

static void read_byte(void)
{
	char byte;

	CHECK(pread(file, &byte, 1, 0) == 1);
}

static void write_byte(void)
{
	CHECK(pwrite(file, "x", 1, 0) == 1);
}

static void stat_path(void)
{
	struct stat status;

	CHECK(stat(FILE_PATH, &status) == 0);
}

static void stat_descriptor(void)
{
	struct stat status;

	CHECK(fstat(file, &status) == 0);
}

static void open_close(void)
{
	int fd = open(FILE_PATH, O_RDONLY);

	CHECK(fd >= 0);
	CHECK(close(fd) == 0);
}

static void watch_descriptors(int count)
{
	create_file(0);
	for (int i = 0; i < count; i++) {
		file = dup(file);
		CHECK(file >= 0 && file < FD_SETSIZE);
		FD_SET(file, &watched);
	}
	watched_count = count;
}

/* All stay ready, so select() leaves the set as it is. */
static void select_watched(void)
{
	struct timeval no_wait = { 0 };

	CHECK(select(file + 1, NULL, &watched, NULL, &no_wait) == watched_count);
}

static void create_delete(void)
{
	int fd = open(NEW_PATH, O_WRONLY | O_CREAT | O_EXCL, 0600);

	CHECK(fd >= 0);
	CHECK(close(fd) == 0);
	CHECK(unlink(NEW_PATH) == 0);
}

static void map_touch_unmap(void)
{
	char *map = mmap(NULL, FILE_BYTES, PROT_READ, MAP_SHARED, file, 0);

	CHECK(map != MAP_FAILED);
	CHECK(*map == 0);
	CHECK(munmap(map, FILE_BYTES) == 0);
}

const struct row file_rows[] = {
	{ "read", 8000, read_byte, create_file, PAGE_BYTES },
	{ "write", 6000, write_byte, create_file, PAGE_BYTES },
	{ "stat", 4000, stat_path, create_file, 0 },
	{ "fstat", 10000, stat_descriptor, create_file, 0 },
	{ "open_close", 3000, open_close, create_file, 0 },
	{ "select_10", 3000, select_watched, watch_descriptors, 10 },
	{ "select_100", 600, select_watched, watch_descriptors, 100 },
	{ "select_250", 300, select_watched, watch_descriptors, 250 },
	{ "select_500", 200, select_watched, watch_descriptors, 500 },
	{ "create_delete", 10000, create_delete, create_file, 0 },
	{ "mmap", 3000, map_touch_unmap, create_file, FILE_BYTES },
	{ 0 }
};
