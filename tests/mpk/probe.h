/* SPDX-License-Identifier: GPL-2.0 */
/* The assembly of probe.c. */
#ifndef MPK_TESTS_PROBE_H
#define MPK_TESTS_PROBE_H

/* Each returns 1, or 0 after a fault. The top of the stack is then a return address. */
int probe_load(const void *address);
int probe_store(const void *address);
int probe_call(const void *code);
void probe_failed(void);

#endif /* MPK_TESTS_PROBE_H */
