// SPDX-License-Identifier: GPL-2.0
/*
 * Preloaded into a server: once the file $STRAY_READ holds an address, the
 * listening thread reads it by mistake at its next connection.
 */

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int accept4(int socket, __SOCKADDR_ARG peer, socklen_t *length, int flags)
{
	FILE *file = fopen(getenv("STRAY_READ"), "r");
	void *address;
	char copy;

	if (file && fscanf(file, "%p", &address) == 1) {
		/* Under mpk_mprotect(), a background thread may be awake at any one moment. */
		for (int i = 0; i < 100; i++, usleep(1000)) {
			copy = *(char *)address;
			asm volatile("" : : "r"(copy) : "memory");
		}
	}
	if (file)
		fclose(file);
	return syscall(SYS_accept4, socket, peer.__sockaddr__, length, flags);
}
