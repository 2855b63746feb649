/* SPDX-License-Identifier: GPL-2.0 */
/* Each case runs in a new process, in which the library has not started. */
#ifndef MPK_TESTS_HARNESS_H
#define MPK_TESTS_HARNESS_H

#include <errno.h>
#include <mpk.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096UL
/* A stock kernel changes smaller groups by page tables if there are threads. */
#define LARGE (16UL << 20)
#define NONE PROT_NONE
#define R PROT_READ
#define RW (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

void add_case(const char *name, void (*body)(void));

#define TEST(name)						\
	static void name(void);					\
	static void __attribute__((constructor)) add_##name(void) \
	{							\
		add_case(#name, name);				\
	}							\
	static void name(void)

/* A case that runs once with a small group and once with a large one. */
#define SIZED_TEST(name)					\
	static void name(size_t size);				\
	TEST(name##_small) { name(PAGE); }			\
	TEST(name##_large) { name(LARGE); }			\
	static void name(size_t size)

void check_at(bool holds, const char *text, const char *file, int line);
#define CHECK(condition) check_at(condition, #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == 0)
#define FAILS(call, error) CHECK((errno = 0, (long)(call) == -1) && errno == (error))

_Noreturn void skip(const char *why);
bool has_keys(void);
/* These skip the case if the machine has no keys. */
void need_keys(void);
void start_with(double rate, unsigned int max_keys);
void start(void);
bool has_helper(void);
bool is_detached(void);

char *new_group(int id, size_t size);
/* Opens and closes each of `count` new groups, so that every idle key is reused. */
void cycle_keys(int first_id, int count);
int key_of(const void *address);

/* What a real load and a real store find: NONE, R or RW. It changes no byte. */
int access_to(const void *address);
bool can_execute(const void *code);
void install_probes(void);

/* A thread that runs what it is handed, and sleeps in between. */
struct worker;
struct worker *new_worker(void);
void run_on(struct worker *worker, void (*job)(void *), void *argument);
int access_on(struct worker *worker, const void *address);
void end_worker(struct worker *worker);

pthread_t spawn(void *(*body)(void *), void *argument);
void await(atomic_int *word, int value);
void expect_clean_exit(pid_t child);

#endif /* MPK_TESTS_HARNESS_H */
