// SPDX-License-Identifier: GPL-2.0
/*
 * datagrams NEAR_ADDRESS FAR_NAMESPACE FAR_ADDRESS: sends random datagrams both
 * ways between two network namespaces, and compares every byte. UDP, because its
 * data lies in kmalloc's memory, where TCP's lies in pages.
 */

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define ROUNDS	150
/* Several fragments. */
#define LONGEST	6000

struct end {
	int socket;
	struct sockaddr_in address;
};

static struct end open_end(const char *address)
{
	struct end end = { socket(AF_INET, SOCK_DGRAM, 0), { .sin_family = AF_INET } };
	struct timeval patience = { .tv_sec = 30 };
	socklen_t size = sizeof(end.address);

	if (!inet_aton(address, &end.address.sin_addr))
		errx(2, "`%s` is not an address", address);
	if (end.socket < 0 || bind(end.socket, &end.address, size) ||
	    getsockname(end.socket, &end.address, &size) ||
	    setsockopt(end.socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)))
		err(1, "cannot listen on %s", address);
	return end;
}

static void carry(const struct end *from, const struct end *to)
{
	static char sent[LONGEST], received[LONGEST + 1];
	ssize_t length = 1 + random() % LONGEST, arrived;

	for (ssize_t i = 0; i < length; i++)
		sent[i] = random();
	if (sendto(from->socket, sent, length, 0, &to->address, sizeof(to->address)) != length)
		err(1, "cannot send %zd bytes", length);
	arrived = recv(to->socket, received, sizeof(received), 0);
	if (arrived < 0)
		err(1, "%zd bytes did not arrive", length);
	if (arrived != length || memcmp(sent, received, length))
		errx(1, "%zd bytes were changed on the way", length);
}

int main(int argc, char **argv)
{
	struct end near, far;

	if (argc != 4)
		errx(2, "usage: datagrams NEAR_ADDRESS FAR_NAMESPACE FAR_ADDRESS");
	near = open_end(argv[1]);
	if (setns(open(argv[2], O_RDONLY), CLONE_NEWNET))
		err(1, "cannot enter %s", argv[2]);
	far = open_end(argv[3]);

	for (int round = 0; round < ROUNDS; round++) {
		carry(&near, &far);
		carry(&far, &near);
	}
	return 0;
}
