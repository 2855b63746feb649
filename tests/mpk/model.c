// SPDX-License-Identifier: GPL-2.0
/*
 * Seeded random operations from several threads at once. After each, the thread
 * compares real accesses with a model. MPK_SEED and MPK_STEPS choose another run.
 *
 * A group's lock keeps its model exact, and leaves the other groups, and so the
 * keys, to race.
 */

#include "harness.h"

enum { THREADS = 4, GROUPS = 24, DEPTH = 3, CANCELLED = -1 };

static struct group {
	pthread_rwlock_t lock;
	char *pages;
	char content;
	int common;
	int depth[THREADS];
	int rights[THREADS][DEPTH];
} groups[GROUPS];

static const int all_rights[] = { NONE, R, RW };
static unsigned int first_seed, steps;
static pthread_barrier_t started;

static void create(int id, unsigned int *seed)
{
	groups[id].pages = new_group(id, rand_r(seed) % 4 ? PAGE : LARGE);
	groups[id].common = NONE;
	groups[id].content = 0;
}

static void verify(struct group *group, int thread)
{
	int depth = group->depth[thread];
	int own = depth ? group->rights[thread][depth - 1] : CANCELLED;
	int expected = own == CANCELLED ? group->common : own;

	CHECK(access_to(group->pages) == expected);
	CHECK(expected == NONE || *group->pages == group->content);
}

static void change_for_all(int id, int rights, unsigned int *seed)
{
	struct group *group = &groups[id];
	int open = 0;

	for (int thread = 0; thread < THREADS; thread++)
		open += group->depth[thread];
	if (!open && rand_r(seed) % 3 == 0) {
		OK(mpk_munmap(id));
		create(id, seed);
		return;
	}
	OK(mpk_mprotect(id, rights));
	group->common = rights;
	memset(group->rights, CANCELLED, sizeof(group->rights));
	if (rights == RW)
		*group->pages = group->content = rand_r(seed);
}

/* Returns the change in the number of this thread's begins. */
static int change_for_one(int id, int thread, int rights, bool may_begin)
{
	int *depth = &groups[id].depth[thread];

	if (may_begin && *depth < DEPTH) {
		if (mpk_begin(id, rights)) {
			CHECK(errno == EBUSY);
			return 0;
		}
		groups[id].rights[thread][(*depth)++] = rights;
		return 1;
	}
	if (!*depth) {
		FAILS(mpk_end(id), EPERM);
		return 0;
	}
	OK(mpk_end(id));
	--*depth;
	return -1;
}

static void *act(void *argument)
{
	int thread = (intptr_t)argument, open = 0, id = 0;
	unsigned int seed = first_seed * THREADS + thread;

	pthread_barrier_wait(&started);
	for (unsigned int step = 0; step < steps; step++) {
		int rights = all_rights[rand_r(&seed) % 3];
		int action = rand_r(&seed) % 10;

		if (rand_r(&seed) % 2)
			id = rand_r(&seed) % GROUPS;
		while (action >= 6 && open && !groups[id].depth[thread])
			id = (id + 1) % GROUPS;
		if (action < 2) {
			pthread_rwlock_wrlock(&groups[id].lock);
			change_for_all(id, rights, &seed);
		} else {
			pthread_rwlock_rdlock(&groups[id].lock);
			open += change_for_one(id, thread, rights, action < 6 && open < 4);
		}
		verify(&groups[id], thread);
		pthread_rwlock_unlock(&groups[id].lock);

		struct group *other = &groups[rand_r(&seed) % GROUPS];

		pthread_rwlock_rdlock(&other->lock);
		verify(other, thread);
		pthread_rwlock_unlock(&other->lock);
	}
	return NULL;
}

static void run_model(int threads, unsigned int max_keys, double rate)
{
	pthread_t others[THREADS];

	start_with(rate, max_keys);
	first_seed = atoi(getenv("MPK_SEED") ?: "1");
	steps = atoi(getenv("MPK_STEPS") ?: "2000");
	for (int id = 0; id < GROUPS; id++) {
		pthread_rwlock_init(&groups[id].lock, NULL);
		create(id, &(unsigned int){ first_seed + id });
	}
	pthread_barrier_init(&started, NULL, threads);
	for (intptr_t thread = 1; thread < threads; thread++)
		others[thread] = spawn(act, (void *)thread);
	act(0);
	for (int thread = 1; thread < threads; thread++)
		pthread_join(others[thread], NULL);
	CHECK(mpk_query(MPK_QUERY_EVICTIONS) > 0);
}

TEST(model_with_one_thread)
{
	run_model(1, 0, 1);
}

TEST(model_with_four_threads)
{
	run_model(THREADS, 0, 1);
}

TEST(model_with_four_threads_and_three_keys)
{
	run_model(THREADS, 3, 0.5);
}
