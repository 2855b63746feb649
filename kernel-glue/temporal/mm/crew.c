// SPDX-License-Identifier: GPL-2.0
/* Running a task of Rust's on many CPUs: in workers, or with the machine stopped. */

#include <linux/cpu.h>
#include <linux/sched/clock.h>
#include <linux/smp.h>
#include <linux/workqueue.h>
#include <asm/tlbflush.h>

#include "internal.h"

struct member {
	struct work_struct work;
	const void *task;
	unsigned int number;
};

/* A rotation's and a scan's, with one member for each possible CPU. */
static struct member *crews[2] __ro_after_init;

/* An ordinary and an urgent one. They are unbound, and so keep off isolated CPUs. */
static struct workqueue_struct *queues[2] __ro_after_init;

struct task_struct *temporal_scanner __ro_after_init;

static void serve(struct work_struct *work)
{
	struct member *member = container_of(work, struct member, work);

	ironheap_do_task(member->task, member->number);
}

void ironheap_run_crew(const void *task, unsigned int size, bool is_urgent, bool is_for_scan)
{
	struct member *crew = READ_ONCE(crews[is_for_scan]);
	unsigned int cpus = num_online_cpus();

	if (is_for_scan && current == temporal_scanner)
		set_user_nice(current, is_urgent ? MIN_NICE : 0);
	size = crew ? min(size, cpus) : 1;
	for (unsigned int i = 1; i < size; i++) {
		/* At even steps through the CPUs, and so through their nodes. */
		unsigned int cpu = cpumask_nth((raw_smp_processor_id() + i * cpus / size) % cpus,
					       cpu_online_mask);

		crew[i].task = task;
		queue_work_on(cpu < nr_cpu_ids ? cpu : WORK_CPU_UNBOUND, queues[is_urgent],
			      &crew[i].work);
	}
	ironheap_do_task(task, 0);
	for (unsigned int i = 1; i < size; i++)
		cancel_work_sync(&crew[i].work);
}

static void stop_here(void *task)
{
	ironheap_do_task(task, num_online_cpus());
	__flush_tlb_all();
}

/* stop_machine() would wait for each CPU to reschedule, and cannot be given up. */
void ironheap_stop_machine(const void *task)
{
	lockdep_assert_cpus_held();
	on_each_cpu(stop_here, (void *)task, true);
}

unsigned int ironheap_online_cpus(void)
{
	return num_online_cpus();
}

void ironheap_relax(void)
{
	cpu_relax();
}

u64 ironheap_now_ns(void)
{
	guard(preempt)();
	return sched_clock();
}

int __init temporal_start_crews(void)
{
	for (unsigned int kind = 0; kind < 2; kind++) {
		queues[kind] = alloc_workqueue(kind ? "ironheap_urgent" : "ironheap",
					       WQ_UNBOUND | WQ_MEM_RECLAIM | (kind ? WQ_HIGHPRI : 0),
					       WQ_UNBOUND_MAX_ACTIVE);
		if (!queues[kind])
			return -ENOMEM;
	}
	for (unsigned int kind = 0; kind < 2; kind++) {
		struct member *crew = kvcalloc(nr_cpu_ids, sizeof(*crew), GFP_KERNEL);

		if (!crew)
			return -ENOMEM;
		for (unsigned int i = 0; i < nr_cpu_ids; i++) {
			INIT_WORK(&crew[i].work, serve);
			crew[i].number = i;
		}
		/* The members are ready before a rotation can find them. */
		smp_store_release(&crews[kind], crew);
	}
	return 0;
}
