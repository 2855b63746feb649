// SPDX-License-Identifier: GPL-2.0
/* Groups and threads for the cases. */

#include <semaphore.h>

#include "harness.h"

char *new_group(int id, size_t size)
{
	char *pages = mpk_mmap(id, NULL, size, RW, ANONYMOUS, -1, 0);

	CHECK(pages != MAP_FAILED);
	return pages;
}

void cycle_keys(int first_id, int count)
{
	for (int id = first_id; id < first_id + count; id++) {
		new_group(id, PAGE);
		OK(mpk_begin(id, RW));
		OK(mpk_end(id));
	}
}

/* As the kernel tells it. */
int key_of(const void *address)
{
	FILE *smaps = fopen("/proc/self/smaps", "r");
	unsigned long from, to;
	bool inside = false;
	char line[512];
	int key = -1;

	CHECK(smaps);
	while (key < 0 && fgets(line, sizeof(line), smaps)) {
		if (sscanf(line, "%lx-%lx ", &from, &to) == 2)
			inside = from <= (uintptr_t)address && (uintptr_t)address < to;
		else if (inside && !strncmp(line, "ProtectionKey:", 14))
			key = atoi(line + 14);
	}
	fclose(smaps);
	CHECK(key >= 0);
	return key;
}

pthread_t spawn(void *(*body)(void *), void *argument)
{
	pthread_t thread;

	OK(pthread_create(&thread, NULL, body, argument));
	return thread;
}

void await(atomic_int *word, int value)
{
	while (*word != value)
		usleep(100);
}

void expect_clean_exit(pid_t child)
{
	int status;

	CHECK(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child);
	CHECK(status == 0);
}

struct worker {
	pthread_t thread;
	sem_t handed, done;
	void (*job)(void *argument);
	void *argument;
};

static void *work(void *argument)
{
	struct worker *worker = argument;

	for (;;) {
		OK(TEMP_FAILURE_RETRY(sem_wait(&worker->handed)));
		if (!worker->job)
			return NULL;
		worker->job(worker->argument);
		sem_post(&worker->done);
	}
}

struct worker *new_worker(void)
{
	struct worker *worker = calloc(1, sizeof(*worker));

	sem_init(&worker->handed, 0, 0);
	sem_init(&worker->done, 0, 0);
	worker->thread = spawn(work, worker);
	return worker;
}

void run_on(struct worker *worker, void (*job)(void *), void *argument)
{
	worker->job = job;
	worker->argument = argument;
	sem_post(&worker->handed);
	OK(TEMP_FAILURE_RETRY(sem_wait(&worker->done)));
}

struct question {
	const void *address;
	int answer;
};

static void answer(void *argument)
{
	struct question *question = argument;

	question->answer = access_to(question->address);
}

int access_on(struct worker *worker, const void *address)
{
	struct question question = { .address = address };

	run_on(worker, answer, &question);
	return question.answer;
}

void end_worker(struct worker *worker)
{
	worker->job = NULL;
	sem_post(&worker->handed);
	OK(pthread_join(worker->thread, NULL));
	free(worker);
}
