// SPDX-License-Identifier: GPL-2.0
/*
 * Rows that send one byte there and back. One process holds both ends, which
 * keeps the scheduler's choices out of the figure.
 */

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "rows.h"

/* As pipe() gives them: [0] is read and [1] is written. */
static int there[2], back[2];

static void pass_byte(const int channel[2])
{
	char byte = 0;

	CHECK(write(channel[1], "x", 1) == 1);
	CHECK(read(channel[0], &byte, 1) == 1 && byte == 'x');
}

static void round_trip(void)
{
	pass_byte(there);
	pass_byte(back);
}

static void open_pipes(int unused)
{
	(void)unused;
	CHECK(pipe(there) == 0);
	CHECK(pipe(back) == 0);
}

static void use_sockets(int client, int server)
{
	there[1] = client;
	there[0] = server;
	back[1] = server;
	back[0] = client;
}

static void open_unix(int unused)
{
	int pair[2];

	(void)unused;
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
	use_sockets(pair[0], pair[1]);
}

static int loopback_socket(int type)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	int fd = socket(AF_INET, type, 0);

	CHECK(fd >= 0);
	CHECK(bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
	return fd;
}

static void connect_to(int fd, int peer)
{
	struct sockaddr_in address;
	socklen_t length = sizeof(address);

	CHECK(getsockname(peer, (struct sockaddr *)&address, &length) == 0);
	CHECK(connect(fd, (struct sockaddr *)&address, length) == 0);
}

static void open_udp(int unused)
{
	int client = loopback_socket(SOCK_DGRAM);
	int server = loopback_socket(SOCK_DGRAM);

	(void)unused;
	connect_to(client, server);
	connect_to(server, client);
	use_sockets(client, server);
}

static void send_at_once(int fd)
{
	int on = 1;

	CHECK(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0);
}

static void open_tcp(int unused)
{
	int client = loopback_socket(SOCK_STREAM);
	int listener = loopback_socket(SOCK_STREAM);
	int server;

	(void)unused;
	CHECK(listen(listener, 1) == 0);
	connect_to(client, listener);
	server = accept(listener, NULL, NULL);
	CHECK(server >= 0);
	send_at_once(client);
	send_at_once(server);
	use_sockets(client, server);
}

const struct row ipc_rows[] = {
	{ "pipe", 2000, round_trip, open_pipes, 0 },
	{ "unix", 1500, round_trip, open_unix, 0 },
	{ "udp", 800, round_trip, open_udp, 0 },
	{ "tcp", 600, round_trip, open_tcp, 0 },
	{ 0 }
};
