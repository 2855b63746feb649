// SPDX-License-Identifier: GPL-2.0
/*
 * Preloaded into nginx: at a connection, looks in the process's own data for
 * each line of hexadecimal bytes in the file $SECRETS. It lists the copies in
 * $COPIES, each with its address and protection key. It leaves out the stack.
 */

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define SECRET_BYTES 16

/* The secret is inverted, so that the search does not find its own copy. */
static void search(unsigned long start, size_t size, int key, const unsigned char *inverted,
		   FILE *copies)
{
	/* Shared, so that a later search passes it over. This file ignores keys. */
	unsigned char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int memory = open("/proc/self/mem", O_RDONLY);

	if (pread(memory, bytes, size, start) != (ssize_t)size)
		abort();
	for (size_t at = 0; at + SECRET_BYTES <= size; at++) {
		int same = 0;

		while (same < SECRET_BYTES && (bytes[at + same] ^ inverted[same]) == 0xff)
			same++;
		if (same == SECRET_BYTES)
			fprintf(copies, "%#lx %d\n", start + at, key);
	}
	close(memory);
	munmap(bytes, size);
}

static void search_all(const unsigned char *inverted, FILE *copies)
{
	FILE *maps = fopen("/proc/self/smaps", "r");
	unsigned long start = 0, end = 0, from, to;
	char line[512], mode[5];
	int key;

	while (fgets(line, sizeof(line), maps)) {
		if (sscanf(line, "%lx-%lx %4s", &from, &to, mode) == 3) {
			start = from;
			end = strcmp(mode, "rw-p") || strstr(line, "[stack]") ? from : to;
		} else if (sscanf(line, "ProtectionKey: %d", &key) == 1 && end > start) {
			search(start, end - start, key, inverted, copies);
		}
	}
	fclose(maps);
}

int accept4(int socket, __SOCKADDR_ARG peer, socklen_t *length, int flags)
{
	typeof(accept4) *next = dlsym(RTLD_NEXT, "accept4");
	FILE *secrets = fopen(getenv("SECRETS"), "r"), *copies;
	unsigned char inverted[SECRET_BYTES], byte;

	if (secrets) {
		copies = fopen(getenv("COPIES"), "w");
		for (int count = 1; fscanf(secrets, "%2hhx", &byte) == 1; count++) {
			inverted[(count - 1) % SECRET_BYTES] = ~byte;
			if (count % SECRET_BYTES == 0)
				search_all(inverted, copies);
		}
		fclose(copies);
		fclose(secrets);
	}
	return next(socket, peer, length, flags);
}
