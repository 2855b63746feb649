// SPDX-License-Identifier: GPL-2.0
/*
 * Preloaded into memcached: while the file $KEEP_AWAKE exists, one more thread
 * counts as awake. Filling it with two calls of mprotect() an item would take minutes.
 */

#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void *stay_awake(void *unused)
{
	/* The example does not take nanosleep() for sleep. */
	while (!access(getenv("KEEP_AWAKE"), F_OK))
		nanosleep(&(struct timespec){ .tv_nsec = 10000000 }, NULL);
	return NULL;
}

int listen(int socket, int backlog)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, stay_awake, NULL) || pthread_detach(thread))
		abort();
	return syscall(SYS_listen, socket, backlog);
}
