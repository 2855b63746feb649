/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* An unmodified OpenSSL 3 with its secrets in libmpk's groups. */
#ifndef EXAMPLE_DOMAIN_H
#define EXAMPLE_DOMAIN_H

/* RSA_METHOD is far shorter than a provider, which would do the same. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include <openssl/ssl.h>
#include <stdbool.h>
#include <stddef.h>

#define CACHED_SIZES 64
/* Enough for a key, or for a session. */
#define DOMAIN_BYTES (256 << 10)

/* A group, and what OpenSSL allocates while it is open. For one thread at a time. */
struct domain {
	int id;
	char *start;
	size_t size;
	long live_blocks;
	/* Freed blocks by size. OpenSSL asks for the same few again and again. */
	struct block *free_lists[CACHED_SIZES];
};

/* Before any other call to OpenSSL. */
void route_allocations(void);

void domain_create(struct domain *domain, size_t size);
void domain_destroy(struct domain *domain);
/* Returns the domain that was current, for domain_leave(). */
struct domain *domain_enter(struct domain *domain);
void domain_leave(struct domain *outer);

/*
 * Reads an unencrypted RSA key, in PEM or DER, straight into the domain. Without
 * one, the key gets its own for as long as it lives. The result holds only the
 * public half, and enters the domain to sign or decrypt. Returns NULL, with an
 * error in OpenSSL's queue, if the file has no such key.
 */
EVP_PKEY *load_protected_key(struct domain *domain, int file);

void require(bool holds, const char *what);

#endif /* EXAMPLE_DOMAIN_H */
