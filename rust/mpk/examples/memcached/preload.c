// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Puts the items and the hash table of an unmodified memcached in a group:
 *
 *	MEMCACHED_MPK=begin LD_PRELOAD=./memcached-mpk.so memcached -m 1024
 *
 * A worker or background thread has access only while it is awake, and the
 * thread that listens never has. With `mprotect` in place of `begin`, all
 * threads have access while any of those is awake. `pages` is the same by plain
 * mprotect(), for comparison. With `open`, all always have access.
 *
 * Whoever needs the table needs the items too, so a second group would only
 * double the changes.
 */

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <mpk.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "glibc.h"

#define ITEMS 1
#define READ_WRITE (PROT_READ | PROT_WRITE)
/* memcached takes item memory from malloc() in pieces of this size. */
#define SLAB_PAGE (1UL << 20)
/* Its hash table comes from calloc(), and has a power of two of at least so many. */
#define MIN_BUCKETS 4096
/* Only what is used costs memory. */
#define CAPACITY (64UL << 30)

static enum { BEGIN, MPROTECT, OPEN } mode;
static char *items;
static _Thread_local bool uses_items;

static void check(bool succeeded)
{
	if (!succeeded)
		errx(EXIT_FAILURE, "libmpk: %s", mpk_last_error());
}

/* With no key to be had, each mpk_mprotect() is one mprotect(). */
static void start_without_keys(void)
{
	while (pkey_alloc(0, PKEY_DISABLE_ACCESS) >= 0)
		;
	check(!mpk_init_with(-1, 0, MPK_ALLOW_FALLBACK));
}

static void __attribute__((constructor)) start(void)
{
	const char *name = getenv("MEMCACHED_MPK") ?: "begin";

	if (!strcmp(name, "mprotect") || !strcmp(name, "pages"))
		mode = MPROTECT;
	else if (!strcmp(name, "open"))
		mode = OPEN;
	else if (strcmp(name, "begin"))
		errx(EXIT_FAILURE, "MEMCACHED_MPK is `%s`, not begin, mprotect, pages or open", name);
	if (!strcmp(name, "pages"))
		start_without_keys();
	else
		check(!mpk_init(-1));
	items = mpk_mmap(ITEMS, NULL, CAPACITY, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	check(items != MAP_FAILED && !mpk_mprotect(ITEMS, mode == OPEN ? READ_WRITE : PROT_NONE));
}

void *malloc(size_t size)
{
	return size == SLAB_PAGE && items ? mpk_malloc(ITEMS, size) : __libc_malloc(size);
}

static bool is_hash_table(size_t count, size_t size)
{
	static bool has_connections;
	struct rlimit files;

	if (size != sizeof(void *) || count < MIN_BUCKETS || count & (count - 1))
		return false;
	if (has_connections)
		return true;
	/* The array of connections comes first, and looks the same after `-c 4096`. */
	has_connections = true;
	return getrlimit(RLIMIT_NOFILE, &files) || count != files.rlim_max;
}

void *calloc(size_t count, size_t size)
{
	void *table;

	if (!items || !is_hash_table(count, size))
		return __libc_calloc(count, size);
	table = count <= CAPACITY / size ? mpk_malloc(ITEMS, count * size) : NULL;
	/* Every block is whole pages, so this clears it without access. */
	if (table && madvise(table, count * size, MADV_DONTNEED))
		err(EXIT_FAILURE, "cannot clear a hash table");
	return table;
}

void free(void *pointer)
{
	if (items && (size_t)((char *)pointer - items) < CAPACITY)
		check(!mpk_free(pointer));
	else
		__libc_free(pointer);
}

/* The first thread to wake opens the group, and the last to sleep closes it. */
static void count_awake(bool awake)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static int count;

	pthread_mutex_lock(&lock);
	if (awake ? !count++ : !--count)
		check(!mpk_mprotect(ITEMS, awake ? READ_WRITE : PROT_NONE));
	pthread_mutex_unlock(&lock);
}

static void set_awake(bool awake)
{
	int saved = errno;

	if (uses_items && mode == BEGIN)
		check(!(awake ? mpk_begin(ITEMS, READ_WRITE) : mpk_end(ITEMS)));
	else if (uses_items && mode == MPROTECT)
		count_awake(awake);
	errno = saved;
}

#define NEXT(function) ({					\
	static typeof(function) *next;				\
								\
	next ?: (next = dlsym(RTLD_NEXT, #function));		\
})

#define ASLEEP(call) ({			\
	set_awake(false);		\
	int result = (call);		\
					\
	set_awake(true);		\
	result;				\
})

/* Without the helper, libmpk's signal must not wake a thread, which would send the next. */
int epoll_wait(int poller, struct epoll_event *events, int count, int timeout)
{
	if (!uses_items)
		return NEXT(epoll_wait)(poller, events, count, timeout);
	return ASLEEP(TEMP_FAILURE_RETRY(NEXT(epoll_wait)(poller, events, count, timeout)));
}

int usleep(useconds_t microseconds)
{
	struct timespec left = { microseconds / 1000000, microseconds % 1000000 * 1000 };

	return ASLEEP(TEMP_FAILURE_RETRY(nanosleep(&left, &left)));
}

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *lock)
{
	return ASLEEP(NEXT(pthread_cond_wait)(condition, lock));
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *lock,
			   const struct timespec *deadline)
{
	return ASLEEP(NEXT(pthread_cond_timedwait)(condition, lock, deadline));
}

struct job {
	void *(*run)(void *argument);
	void *argument;
};

static void *run_with_items(void *argument)
{
	struct job job = *(struct job *)argument;
	void *result;

	free(argument);
	uses_items = true;
	set_awake(true);
	result = job.run(job.argument);
	set_awake(false);
	return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
		   void *(*run)(void *), void *argument)
{
	struct job *job = malloc(sizeof(*job));
	int error = EAGAIN;

	if (job) {
		*job = (struct job){ run, argument };
		error = NEXT(pthread_create)(thread, attributes, run_with_items, job);
	}
	if (error)
		free(job);
	return error;
}
