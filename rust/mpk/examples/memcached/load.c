// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * load MEBIBYTES ROUNDS SOCKET...
 *
 * Fills each memcached with that much, then gives them turns of the same
 * requests and compares each with the first. It checks every reply.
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
#define BULK_BYTES (64 << 10)
#define SMALL_BYTES 1000
#define SMALL_ITEMS 1000
#define REQUESTS_A_TURN 800

static struct server {
	const char *path;
	int sockets[CONNECTIONS];
	clockid_t cpu;
	double *cpu_ratios, *wall_ratios;
} servers[MAX_SERVERS];

static double seconds(clockid_t clock)
{
	struct timespec now;

	if (clock_gettime(clock, &now))
		err(EXIT_FAILURE, "cannot read a clock");
	return now.tv_sec + now.tv_nsec / 1e9;
}

static void connect_to(struct server *server)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t length = sizeof(struct ucred);
	struct ucred peer;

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
	int bytes = item < SMALL_ITEMS ? SMALL_BYTES : BULK_BYTES;
	size_t length = sprintf(text, line, item, bytes);

	memset(text + length, 'a' + item % 26, bytes);
	return stpcpy(text + length + bytes, end) - text;
}

static void ask(int socket, int item, int set)
{
	static char text[BULK_BYTES + 100];
	size_t length = set ? compose(text, "set k%d 0 0 %d\r\n", item, "\r\n") :
			      (size_t)sprintf(text, "get k%d\r\n", item);

	if (send(socket, text, length, MSG_NOSIGNAL) != (ssize_t)length)
		err(EXIT_FAILURE, "cannot send a request");
}

static void check_reply(int socket, int item, int set)
{
	static char expected[BULK_BYTES + 100], reply[sizeof(expected)];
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
static void take_turn(struct server *server, unsigned int seed)
{
	for (int done = 0; done < REQUESTS_A_TURN; done += CONNECTIONS) {
		int items[CONNECTIONS];

		for (int i = 0; i < CONNECTIONS; i++) {
			items[i] = rand_r(&seed) % SMALL_ITEMS;
			ask(server->sockets[i], items[i], (done + i) % 10 == 0);
		}
		for (int i = 0; i < CONNECTIONS; i++)
			check_reply(server->sockets[i], items[i], (done + i) % 10 == 0);
	}
}

static int by_value(const void *a, const void *b)
{
	return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static void print_spread(const char *what, double *ratios, int count)
{
	qsort(ratios, count, sizeof(*ratios), by_value);
	printf(" %s %.3f (quartiles %.3f and %.3f)", what, ratios[count / 2],
	       ratios[count / 4], ratios[count * 3 / 4]);
}

int main(int argc, char **argv)
{
	int count = argc - 3, rounds = count > 0 ? atoi(argv[2]) : 0;
	double cpu[MAX_SERVERS], wall[MAX_SERVERS];

	if (count > MAX_SERVERS || rounds < 1)
		errx(2, "usage: load MEBIBYTES ROUNDS SOCKET... (at most %d)", MAX_SERVERS);
	for (struct server *server = servers; server < servers + count; server++) {
		server->path = argv[3 + (server - servers)];
		server->cpu_ratios = calloc(rounds, sizeof(double));
		server->wall_ratios = calloc(rounds, sizeof(double));
		connect_to(server);
		fill(server, SMALL_ITEMS + atoi(argv[1]) * ((1 << 20) / BULK_BYTES));
	}
	for (int round = 0; round < rounds; round++) {
		for (int turn = 0; turn < count; turn++) {
			int i = (round + turn) % count;

			cpu[i] = -seconds(servers[i].cpu);
			wall[i] = -seconds(CLOCK_MONOTONIC);
			take_turn(&servers[i], round);
			wall[i] += seconds(CLOCK_MONOTONIC);
			cpu[i] += seconds(servers[i].cpu);
		}
		for (int i = 0; i < count; i++) {
			servers[i].cpu_ratios[round] = cpu[i] / cpu[0];
			servers[i].wall_ratios[round] = wall[i] / wall[0];
		}
	}
	for (int i = 1; i < count; i++) {
		printf("%s against %s:", servers[i].path, servers[0].path);
		print_spread("server's CPU", servers[i].cpu_ratios, rounds);
		print_spread("wall time", servers[i].wall_ratios, rounds);
		puts("");
	}
	return 0;
}
