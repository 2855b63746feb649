// SPDX-License-Identifier: MIT OR Apache-2.0
/* A private key that exists only within a domain, with all that is computed from it. */

#include "domain.h"

#include <openssl/err.h>
#include <openssl/rsa.h>
#include <string.h>
#include <unistd.h>

/* The file may have certificates too. */
#define MAX_FILE_BYTES (64 << 10)

struct protected_key {
	struct domain *domain, own_domain;
	RSA *private_key;
};

typedef int (*operation)(int, const unsigned char *, unsigned char *, RSA *, int);

/* The text of an error lies in the domain, where nobody else could read or free it. */
static void forget_errors(void)
{
	/* Each slot of the queue keeps its buffer until it is given another. */
	for (int slot = 0; slot < ERR_NUM_ERRORS; slot++) {
		ERR_new();
		ERR_set_error_data((char *)"", 0);
	}
	ERR_clear_error();
}

static int in_domain(operation run, int length, const unsigned char *from,
		     unsigned char *to, RSA *public_key, int padding)
{
	struct protected_key *key = RSA_get_app_data(public_key);
	struct domain *outer = domain_enter(key->domain);
	int result = run(length, from, to, key->private_key, padding);

	if (ERR_peek_error())
		forget_errors();
	domain_leave(outer);
	if (result < 0)
		ERR_raise(ERR_LIB_RSA, ERR_R_OPERATION_FAIL);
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

static void free_key(struct protected_key *key)
{
	struct domain *outer = domain_enter(key->domain);

	RSA_free(key->private_key);
	domain_leave(outer);
	if (key->domain == &key->own_domain)
		domain_destroy(key->domain);
	free(key);
}

static int finish(RSA *public_key)
{
	free_key(RSA_get_app_data(public_key));
	return RSA_meth_get_finish(RSA_PKCS1_OpenSSL())(public_key);
}

static RSA_METHOD *method_in_domain(void)
{
	static RSA_METHOD *method;

	if (!method) {
		method = RSA_meth_dup(RSA_PKCS1_OpenSSL());
		require(method && RSA_meth_set_priv_enc(method, sign) &&
			RSA_meth_set_priv_dec(method, decrypt) &&
			RSA_meth_set_finish(method, finish), "make an RSA method");
	}
	return method;
}

/* PKCS #8 or #1. OpenSSL's general decoders would leave their caches in the domain. */
static RSA *parse_der(const unsigned char *der, long length)
{
	const unsigned char *cursor = der;
	PKCS8_PRIV_KEY_INFO *wrapper = d2i_PKCS8_PRIV_KEY_INFO(NULL, &cursor, length);
	int inner_length;
	RSA *key;

	if (wrapper && PKCS8_pkey_get0(NULL, &der, &inner_length, NULL, wrapper))
		length = inner_length;
	key = d2i_RSAPrivateKey(NULL, &der, length);
	PKCS8_PRIV_KEY_INFO_free(wrapper);
	return key;
}

static RSA *parse_pem(const unsigned char *text, long length)
{
	BIO *source = BIO_new_mem_buf(text, length);
	char *name, *headers;
	unsigned char *der;
	RSA *key = NULL;

	while (source && !key && PEM_read_bio(source, &name, &headers, &der, &length)) {
		if (strstr(name, "PRIVATE KEY"))
			key = parse_der(der, length);
		OPENSSL_free(name);
		OPENSSL_free(headers);
		OPENSSL_clear_free(der, length);
	}
	BIO_free(source);
	return key;
}

/* Without stdio, whose buffer would keep a copy. */
static RSA *read_key(int file)
{
	unsigned char *bytes = OPENSSL_malloc(MAX_FILE_BYTES);
	ssize_t length = bytes ? read(file, bytes, MAX_FILE_BYTES) : -1;
	RSA *key = length > 0 ? parse_pem(bytes, length) ?: parse_der(bytes, length) : NULL;

	OPENSSL_clear_free(bytes, length > 0 ? length : 0);
	forget_errors();
	return key;
}

EVP_PKEY *load_protected_key(struct domain *domain, int file)
{
	struct protected_key *key = malloc(sizeof(*key));
	unsigned char public_der[MAX_FILE_BYTES], *end = public_der;
	const unsigned char *cursor = public_der;
	struct domain *outer;
	EVP_PKEY *result;
	RSA *public_key;

	require(key, "allocate a key");
	key->domain = domain ?: &key->own_domain;
	if (!domain)
		domain_create(key->domain, DOMAIN_BYTES);
	outer = domain_enter(key->domain);
	key->private_key = read_key(file);
	if (key->private_key)
		i2d_RSAPublicKey(key->private_key, &end);
	domain_leave(outer);
	if (!key->private_key) {
		free_key(key);
		ERR_raise_data(ERR_LIB_RSA, ERR_R_UNSUPPORTED, "not an unencrypted RSA key");
		return NULL;
	}

	result = EVP_PKEY_new();
	public_key = d2i_RSAPublicKey(NULL, &cursor, end - public_der);
	require(result && public_key && RSA_set_app_data(public_key, key) &&
		RSA_set_method(public_key, method_in_domain()) &&
		EVP_PKEY_assign_RSA(result, public_key), "wrap the key");
	return result;
}
