// SPDX-License-Identifier: MIT OR Apache-2.0
/* A private key that exists only within a domain, with all that is computed from it. */

#include "domain.h"

#include <err.h>
#include <fcntl.h>
#include <openssl/rsa.h>
#include <unistd.h>

#define MAX_KEY_BYTES 16384

struct protected_key {
	struct domain *domain;
	RSA *private_key;
};

typedef int (*operation)(int, const unsigned char *, unsigned char *, RSA *, int);

static int in_domain(operation run, int length, const unsigned char *from,
		     unsigned char *to, RSA *public_key, int padding)
{
	struct protected_key *key = RSA_get_app_data(public_key);
	struct domain *outer = domain_enter(key->domain);
	int result = run(length, from, to, key->private_key, padding);

	domain_leave(outer);
	return result;
}

static int sign(int length, const unsigned char *from, unsigned char *to, RSA *rsa, int padding)
{
	return in_domain(RSA_private_encrypt, length, from, to, rsa, padding);
}

static int decrypt(int length, const unsigned char *from, unsigned char *to, RSA *rsa, int padding)
{
	return in_domain(RSA_private_decrypt, length, from, to, rsa, padding);
}

/* Without stdio, whose buffer would keep a copy. */
static RSA *read_key(const char *path)
{
	unsigned char *der = OPENSSL_malloc(MAX_KEY_BYTES);
	int file = open(path, O_RDONLY);
	const unsigned char *cursor = der;
	ssize_t length = file < 0 ? -1 : read(file, der, MAX_KEY_BYTES);
	RSA *key;

	if (length < 0)
		err(EXIT_FAILURE, "cannot read %s", path);
	close(file);
	key = d2i_RSAPrivateKey(NULL, &cursor, length);
	OPENSSL_clear_free(der, MAX_KEY_BYTES);
	require(key, "parse the key as PKCS #1 in DER");
	return key;
}

EVP_PKEY *load_protected_key(struct domain *domain, const char *path)
{
	struct protected_key *key = malloc(sizeof(*key));
	RSA_METHOD *method = RSA_meth_dup(RSA_PKCS1_OpenSSL());
	unsigned char public_der[MAX_KEY_BYTES], *end = public_der;
	const unsigned char *cursor = public_der;
	EVP_PKEY *result = EVP_PKEY_new();
	struct domain *outer;
	RSA *public_key;

	require(key && method && result, "allocate a key");
	outer = domain_enter(domain);
	*key = (struct protected_key){ domain, read_key(path) };
	i2d_RSAPublicKey(key->private_key, &end);
	domain_leave(outer);

	public_key = d2i_RSAPublicKey(NULL, &cursor, end - public_der);
	require(public_key && RSA_meth_set_priv_enc(method, sign) &&
		RSA_meth_set_priv_dec(method, decrypt) && RSA_set_method(public_key, method) &&
		RSA_set_app_data(public_key, key) && EVP_PKEY_assign_RSA(result, public_key),
		"wrap the key");
	return result;
}
