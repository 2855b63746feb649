// SPDX-License-Identifier: GPL-2.0
/* Rows that lean on the lists of System V and POSIX message queues. */

#include <fcntl.h>
#include <mqueue.h>
#include <signal.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../syscalls/rows.h"

#define SMALL		64
/* The most that a message may hold by default: a first part and two segments. */
#define LARGE		8192
#define DEPTH		64
/* The most that a POSIX queue holds by default. */
#define MQ_DEPTH	10

static struct {
	long type;
	char text[LARGE];
} message;

/* Each is a System V or a POSIX queue. */
static int there, back;

static void put(int queue, long type, size_t size)
{
	message.type = type;
	CHECK(msgsnd(queue, &message, size, 0) == 0);
}

static void get(int queue, long type, size_t size)
{
	CHECK(msgrcv(queue, &message, size, type, 0) == (ssize_t)size);
}

static void mq_put(mqd_t queue)
{
	CHECK(mq_send(queue, message.text, SMALL, 0) == 0);
}

static void mq_get(mqd_t queue)
{
	CHECK(mq_receive(queue, message.text, SMALL, NULL) == SMALL);
}

static void msg_pair(void)
{
	put(there, 1, SMALL);
	get(there, 0, SMALL);
}

static void msg_by_type(void)
{
	put(there, 2, SMALL);
	get(there, 2, SMALL);
}

static void msg_large(void)
{
	put(there, 1, LARGE);
	get(there, 0, LARGE);
}

static void msg_call(void)
{
	put(there, 1, SMALL);
	get(back, 0, SMALL);
}

static void msg_answer(void)
{
	get(there, 0, SMALL);
	put(back, 1, SMALL);
}

static void mq_pair(void)
{
	mq_put(there);
	mq_get(there);
}

static void mq_call(void)
{
	mq_put(there);
	mq_get(back);
}

static void mq_answer(void)
{
	mq_get(there);
	mq_put(back);
}

static void start_server(void (*answer)(void))
{
	pid_t child = fork();

	CHECK(child >= 0);
	if (child)
		return;
	CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
	for (;;)
		answer();
}

static void open_msg(int queued)
{
	there = msgget(IPC_PRIVATE, 0600);
	back = msgget(IPC_PRIVATE, 0600);
	CHECK(there >= 0 && back >= 0);
	while (queued--)
		put(there, 1, SMALL);
}

static void serve_msg(int queued)
{
	open_msg(queued);
	start_server(msg_answer);
}

static mqd_t new_mq(void)
{
	struct mq_attr sizes = { .mq_maxmsg = MQ_DEPTH, .mq_msgsize = SMALL };
	mqd_t queue = mq_open("/lists", O_RDWR | O_CREAT | O_EXCL, 0600, &sizes);

	CHECK(queue >= 0 && mq_unlink("/lists") == 0);
	return queue;
}

static void open_mq(int queued)
{
	there = new_mq();
	back = new_mq();
	while (queued--)
		mq_put(there);
}

static void serve_mq(int queued)
{
	open_mq(queued);
	start_server(mq_answer);
}

const struct row ipc_rows[] = {
	{ "msg_pair", 6000, msg_pair, open_msg, 0 },
	{ "msg_backlog", 6000, msg_pair, open_msg, DEPTH },
	{ "msg_by_type", 3000, msg_by_type, open_msg, DEPTH },
	{ "msg_segments", 1500, msg_large, open_msg, 0 },
	{ "msg_waiters", 1500, msg_call, serve_msg, 0 },
	{ "mq_pair", 6000, mq_pair, open_mq, 0 },
	{ "mq_backlog", 6000, mq_pair, open_mq, MQ_DEPTH - 1 },
	{ "mq_waiters", 1500, mq_call, serve_mq, 0 },
	{}
};
