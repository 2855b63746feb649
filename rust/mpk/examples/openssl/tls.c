// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * TLS 1.3 handshakes over socket pairs, with the server's secrets in domains.
 *
 * tls FOLDER time ROUNDS	compares the server's CPU time in each mode
 * tls FOLDER over-read MODE	runs off the end of a buffer between handshakes
 *
 * FOLDER has cert.pem and key.der, and warm-cert.pem and warm-key.der with a key
 * of no value. MODE is plain, one (the key in a domain) or each (also a domain
 * for each session).
 */

#include "domain.h"

#include <err.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* More than there are keys, and their handshakes take turns. */
#define SESSIONS 20
#define PAGE 4096

enum mode { PLAIN, ONE, EACH, MODES };
static const char * const mode_names[] = { "plain", "one", "each" };

struct session {
	struct domain domain;
	SSL *client, *server;
	int sockets[2];
};

static SSL_CTX *clients;
static struct domain key_domain;

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static SSL_CTX *new_server(const char *certificate, const char *key, bool protect)
{
	SSL_CTX *server = SSL_CTX_new(TLS_server_method());
	int file = open(key, O_RDONLY);

	require(server && SSL_CTX_use_certificate_chain_file(server, certificate) &&
		SSL_CTX_load_verify_file(clients, certificate), "load the certificate");
	require(protect ? SSL_CTX_use_PrivateKey(server, load_protected_key(&key_domain, file)) :
		SSL_CTX_use_PrivateKey_file(server, key, SSL_FILETYPE_ASN1), "load the key");
	close(file);
	/* Every handshake is a full one, and a session shares nothing with the others. */
	SSL_CTX_set_session_cache_mode(server, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(server, 0);
	return server;
}

static void step(struct session *session, int number, SSL_CTX *server)
{
	char greeting[8] = "";

	if (number == 0) {
		session->server = SSL_new(server);
		require(session->server && SSL_set_fd(session->server, session->sockets[1]) &&
			SSL_accept(session->server) < 0 && SSL_want_read(session->server),
			"answer the client");
	} else if (number == 1) {
		require(SSL_accept(session->server) == 1 &&
			SSL_read(session->server, greeting, sizeof(greeting) - 1) > 0 &&
			!strcmp(greeting, "hello"), "finish the handshake");
	} else {
		SSL_free(session->server);
	}
}

static void client_step(struct session *session, int number)
{
	if (number == 0) {
		require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, session->sockets),
			"make sockets");
		session->client = SSL_new(clients);
		require(session->client && SSL_set_fd(session->client, session->sockets[0]) &&
			SSL_connect(session->client) < 0, "greet the server");
	} else if (number == 1) {
		require(SSL_connect(session->client) == 1 &&
			SSL_write(session->client, "hello", 5) == 5, "verify the server");
	} else {
		SSL_free(session->client);
		close(session->sockets[0]);
		close(session->sockets[1]);
	}
}

/* Returns the server's CPU time. */
static double shake_hands(SSL_CTX *server, enum mode mode, int count)
{
	struct session sessions[SESSIONS];
	double spent = 0;

	for (int number = 0; number < 3; number++) {
		for (int i = 0; i < count; i++)
			client_step(&sessions[i], number);
		spent -= cpu_seconds();
		for (struct session *session = sessions; session < sessions + count; session++) {
			if (mode != EACH) {
				step(session, number, server);
				continue;
			}
			if (number == 0)
				domain_create(&session->domain, DOMAIN_BYTES);
			domain_enter(&session->domain);
			step(session, number, server);
			domain_leave(NULL);
			if (number == 2)
				domain_destroy(&session->domain);
		}
		spent += cpu_seconds();
	}
	return spent;
}

/* OpenSSL builds shared state on first use, and that must not land in a domain. */
static SSL_CTX *prepare(enum mode mode)
{
	SSL_CTX *server;

	shake_hands(new_server("warm-cert.pem", "warm-key.der", false), PLAIN, 1);
	server = new_server("cert.pem", "key.der", mode != PLAIN);
	shake_hands(server, PLAIN, 1);
	return server;
}

static int by_value(const void *a, const void *b)
{
	return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static void compare_modes(int rounds)
{
	double (*ratios)[rounds] = calloc(MODES, sizeof(*ratios));
	SSL_CTX *plain = prepare(PLAIN), *protected = prepare(ONE);
	double spent[MODES], plain_total = 0;

	for (int round = 0; round < rounds; round++) {
		for (int turn = 0; turn < MODES; turn++) {
			enum mode mode = (round + turn) % MODES;

			spent[mode] = shake_hands(mode == PLAIN ? plain : protected, mode, SESSIONS);
		}
		for (int mode = 0; mode < MODES; mode++)
			ratios[mode][round] = spent[mode] / spent[PLAIN];
		plain_total += spent[PLAIN];
	}
	printf("plain: %.0f us of the server's CPU a handshake\n",
	       1e6 * plain_total / rounds / SESSIONS);
	for (int mode = ONE; mode < MODES; mode++) {
		qsort(ratios[mode], rounds, sizeof(double), by_value);
		printf("%s: %.3f times that (quartiles %.3f and %.3f)\n", mode_names[mode],
		       ratios[mode][rounds / 2], ratios[mode][rounds / 4],
		       ratios[mode][rounds * 3 / 4]);
	}
}

static sigjmp_buf recovery;

static void on_fault(int number, siginfo_t *info, void *context)
{
	siglongjmp(recovery, info->si_code);
}

/* The mistake: a copy of twice the buffer's size. */
static void over_read(const char *buffer)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };
	static char reply[2 * PAGE];

	sigaction(SIGSEGV, &action, NULL);
	switch (sigsetjmp(recovery, 1)) {
	case 0:
		memcpy(reply, buffer, sizeof(reply));
		/* The compiler must not drop the copy. */
		asm volatile("" : : "r"(reply) : "memory");
		puts("the over-read went through");
		break;
	case SEGV_PKUERR:
		puts("a protection key stopped the over-read");
		break;
	default:
		puts("the page tables stopped the over-read");
	}
	signal(SIGSEGV, SIG_DFL);
}

static void show_over_read(enum mode mode)
{
	/* The worst case: the buffer ends where the key's memory begins. */
	char *buffer = mmap(key_domain.start - PAGE, PAGE, PROT_READ,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	SSL_CTX *server = prepare(mode);

	require(buffer != MAP_FAILED, "map a buffer below the key");
	/* Without a domain, the key is in malloc()'s heap, as such a buffer would be. */
	if (mode == PLAIN)
		buffer = (char *)SSL_CTX_get0_privatekey(server) - PAGE;
	shake_hands(server, mode, mode == EACH ? SESSIONS : 2);
	over_read(buffer);
	shake_hands(server, mode, 2);
	puts("handshakes go on");
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: tls FOLDER time ROUNDS | tls FOLDER over-read plain|one|each");
	if (chdir(argv[1]))
		err(EXIT_FAILURE, "cannot enter %s", argv[1]);
	route_allocations();
	clients = SSL_CTX_new(TLS_client_method());
	require(clients, "start OpenSSL");
	SSL_CTX_set_verify(clients, SSL_VERIFY_PEER, NULL);
	domain_create(&key_domain, DOMAIN_BYTES);

	if (!strcmp(argv[2], "time") && atoi(argv[3]) > 0) {
		compare_modes(atoi(argv[3]));
		return 0;
	}
	for (enum mode mode = 0; mode < MODES; mode++) {
		if (!strcmp(argv[2], "over-read") && !strcmp(argv[3], mode_names[mode])) {
			show_over_read(mode);
			return 0;
		}
	}
	errx(2, "`%s %s` is not `time ROUNDS` or `over-read MODE`", argv[2], argv[3]);
}
