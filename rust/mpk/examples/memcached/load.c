// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * load fill COUNT BYTES SOCKET		stores the small items, and COUNT of that size
 * load time ROUNDS LABEL SOCKET...	gives each memcached turns of the same requests
 *
 * It checks every reply. Each turn prints lines of SOCKET ROW UNIT VALUE, whose
 * rows end in LABEL.
 */

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define MAX_SERVERS 4
#define CONNECTIONS 8
#define MAX_BYTES (64 << 10)
#define SMALL_BYTES 1000
#define SMALL_ITEMS 1000
#define REQUESTS_A_TURN 800

static struct server {
	const char *path;
	int sockets[CONNECTIONS];
	clockid_t cpu;
} servers[MAX_SERVERS];

static int bulk_bytes;

static double seconds(clockid_t clock)
{
	struct timespec now;

	if (clock_gettime(clock, &now))
		err(EXIT_FAILURE, "cannot read a clock");
	return now.tv_sec + now.tv_nsec / 1e9;
}

static void connect_to(struct server *server, const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t length = sizeof(struct ucred);
	struct ucred peer;

	server->path = path;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", server->path);
	for (int i = 0; i < CONNECTIONS; i++) {
		server->sockets[i] = socket(AF_UNIX, SOCK_STREAM, 0);
		if (connect(server->sockets[i], (struct sockaddr *)&address, sizeof(address)))
			err(EXIT_FAILURE, "cannot connect to %s", server->path);
	}
	if (getsockopt(server->sockets[0], SOL_SOCKET, SO_PEERCRED, &peer, &length) ||
	    clock_getcpuclockid(peer.pid, &server->cpu))
		errx(EXIT_FAILURE, "cannot find the process behind %s", server->path);
}

/* A line, an item's value, and what ends the message. */
static size_t compose(char *text, const char *line, int item, const char *end)
{
	int bytes = item < SMALL_ITEMS ? SMALL_BYTES : bulk_bytes;
	size_t length = sprintf(text, line, item, bytes);

	memset(text + length, 'a' + item % 26, bytes);
	return stpcpy(text + length + bytes, end) - text;
}

static void ask(int socket, int item, int set)
{
	static char text[MAX_BYTES + 100];
	size_t length = set ? compose(text, "set k%d 0 0 %d\r\n", item, "\r\n") :
			      (size_t)sprintf(text, "get k%d\r\n", item);

	if (send(socket, text, length, MSG_NOSIGNAL) != (ssize_t)length)
		err(EXIT_FAILURE, "cannot send a request");
}

static void check_reply(int socket, int item, int set)
{
	static char expected[MAX_BYTES + 100], reply[sizeof(expected)];
	size_t length = set ? (size_t)sprintf(expected, "STORED\r\n") :
			      compose(expected, "VALUE k%d 0 %d\r\n", item, "\r\nEND\r\n");

	for (size_t done = 0; done < length; ) {
		ssize_t got = read(socket, reply + done, length - done);

		if (got <= 0 || memcmp(reply + done, expected + done, got))
			errx(EXIT_FAILURE, "the reply for item %d is wrong or missing", item);
		done += got;
	}
}

static void fill(struct server *server, int items)
{
	for (int item = 0; item < items; item++) {
		ask(server->sockets[item % CONNECTIONS], item, 1);
		check_reply(server->sockets[item % CONNECTIONS], item, 1);
	}
	for (int item = 0; item < items; item += 101) {
		ask(server->sockets[0], item, 0);
		check_reply(server->sockets[0], item, 0);
	}
}

/* One request at a time on each connection; one in ten is a set. */
static void take_turn(struct server *server, unsigned int seed, const char *label)
{
	double cpu = seconds(server->cpu), start = seconds(CLOCK_MONOTONIC), end = start, worst = 0;

	for (int done = 0; done < REQUESTS_A_TURN; done += CONNECTIONS) {
		int items[CONNECTIONS];
		double asked = end;

		for (int i = 0; i < CONNECTIONS; i++) {
			items[i] = rand_r(&seed) % SMALL_ITEMS;
			ask(server->sockets[i], items[i], (done + i) % 10 == 0);
		}
		for (int i = 0; i < CONNECTIONS; i++)
			check_reply(server->sockets[i], items[i], (done + i) % 10 == 0);
		end = seconds(CLOCK_MONOTONIC);
		worst = end - asked > worst ? end - asked : worst;
	}
	cpu = seconds(server->cpu) - cpu;
	printf("%s request_%s us %.2f\n", server->path, label,
	       1e6 * (end - start) / REQUESTS_A_TURN);
	printf("%s cpu_%s us %.2f\n", server->path, label, 1e6 * cpu / REQUESTS_A_TURN);
	printf("%s worst_%s us %.1f\n", server->path, label, 1e6 * worst);
}

int main(int argc, char **argv)
{
	int count = argc - 4, number = count > 0 ? atoi(argv[2]) : -1;

	if (count == 1 && number >= 0 && !strcmp(argv[1], "fill")) {
		bulk_bytes = atoi(argv[3]);
		if (bulk_bytes < 1 || bulk_bytes > MAX_BYTES)
			errx(2, "an item has from 1 to %d bytes", MAX_BYTES);
		connect_to(servers, argv[4]);
		fill(servers, SMALL_ITEMS + number);
		return 0;
	}
	if (count > MAX_SERVERS || number < 1 || strcmp(argv[1], "time"))
		errx(2, "usage: load fill COUNT BYTES SOCKET | load time ROUNDS LABEL SOCKET...");
	for (int i = 0; i < count; i++)
		connect_to(&servers[i], argv[4 + i]);
	for (int round = 0; round < number; round++)
		for (int turn = 0; turn < count; turn++)
			take_turn(&servers[(round + turn) % count], round, argv[3]);
	return 0;
}
