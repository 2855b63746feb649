/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/* glibc's allocator by its other names. dlsym() cannot find it for us, as it allocates. */
#ifndef EXAMPLE_GLIBC_H
#define EXAMPLE_GLIBC_H

#include <stddef.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void __libc_free(void *pointer);

#endif /* EXAMPLE_GLIBC_H */
