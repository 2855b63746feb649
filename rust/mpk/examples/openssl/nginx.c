// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Gives each RSA key of an unmodified nginx a domain:
 *
 *	LD_PRELOAD=./nginx-mpk.so nginx
 *
 * Any other kind of key is refused, so that none goes unprotected.
 */

#include "domain.h"

#include <openssl/err.h>
#include <openssl/rsa.h>

static void __attribute__((constructor)) start(void)
{
	route_allocations();
}

/* OpenSSL builds shared state on first use, and that must not land in a domain. */
static void sign_with_a_key_of_no_value(void)
{
	unsigned char signature[128];
	BIGNUM *exponent = BN_new();
	RSA *key = RSA_new();

	require(key && exponent && BN_set_word(exponent, RSA_F4) &&
		RSA_generate_key_ex(key, 8 * sizeof(signature), exponent, NULL) &&
		RSA_private_encrypt(1, (unsigned char *)"", signature, key, RSA_PKCS1_PADDING) > 0,
		"warm OpenSSL up");
	ERR_clear_error();
	BN_free(exponent);
	RSA_free(key);
}

EVP_PKEY *PEM_read_bio_PrivateKey(BIO *source, EVP_PKEY **reused, pem_password_cb *ask,
				  void *argument)
{
	static bool is_warm;
	FILE *file = NULL;

	if (reused || BIO_method_type(source) != BIO_TYPE_FILE || BIO_get_fp(source, &file) <= 0) {
		ERR_raise_data(ERR_LIB_PEM, ERR_R_UNSUPPORTED, "the key must be in a file");
		return NULL;
	}
	if (!is_warm)
		sign_with_a_key_of_no_value();
	is_warm = true;
	return load_protected_key(NULL, fileno(file));
}
