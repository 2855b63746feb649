#!/bin/sh
# SPDX-License-Identifier: MIT OR Apache-2.0
# make-keys.sh FOLDER: the certificates and keys that tls.c wants.
set -eu
cd "$1"
for name in "" warm-; do
	openssl genrsa 2048 >key.pem
	openssl req -x509 -days 36500 -key key.pem -subj "/CN=${name}localhost" -out "${name}cert.pem"
	openssl rsa -in key.pem -traditional -outform DER -out "${name}key.der" 2>/dev/null
done
rm key.pem
