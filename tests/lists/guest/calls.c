// SPDX-License-Identifier: GPL-2.0

#include "calls.h"

struct message sent, received;
int queue;

void new_msg_queue(void)
{
	queue = msgget(IPC_PRIVATE, 0600);
	CHECK(queue >= 0);
}

void remove_msg_queue(void)
{
	CHECK(msgctl(queue, IPC_RMID, NULL) == 0);
}

bool put(long type, size_t size)
{
	sent.type = type;
	return msgsnd(queue, &sent, size, 0) == 0;
}

bool get(int type)
{
	return msgrcv(queue, &received, LARGE, type, 0) >= 0;
}

void new_mq(long length)
{
	struct mq_attr sizes = { .mq_maxmsg = length, .mq_msgsize = sizeof(int) };

	queue = mq_open("/lists", O_RDWR | O_CREAT | O_EXCL, 0600, &sizes);
	CHECK(queue >= 0 && mq_unlink("/lists") == 0);
}

bool mq_put(int number)
{
	return mq_send(queue, (char *)&number, sizeof(number), number % 2) == 0;
}

bool mq_gives(int expected)
{
	int number;

	return mq_receive(queue, (char *)&number, sizeof(number), NULL) > 0 && number == expected;
}

char *map_pages(int count)
{
	char *area = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(area != MAP_FAILED);
	return area;
}

long new_keyring(int number, long parent)
{
	char name[32];

	snprintf(name, sizeof(name), "lists-%d", number);
	return syscall(SYS_add_key, "keyring", name, NULL, 0, parent);
}

bool set_timer(int timer, int flags)
{
	static const struct itimerspec far_off = { .it_value.tv_sec = UINT32_MAX };

	return timerfd_settime(timer, TFD_TIMER_ABSTIME | flags, &far_off, NULL) == 0;
}
