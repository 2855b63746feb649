/* SPDX-License-Identifier: GPL-2.0 */
/* The system calls that use the converted lists. */
#ifndef LISTS_CALLS_H
#define LISTS_CALLS_H

#include "harness.h"

#include <linux/keyctl.h>
#include <mqueue.h>
#include <sched.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>

#define PAGE	4096
/* A first part and two segments. */
#define LARGE	8192

struct message {
	long type;
	char text[LARGE];
};

extern struct message sent, received;
/* A System V or a POSIX queue. */
extern int queue;

void new_msg_queue(void);
void remove_msg_queue(void);
bool put(long type, size_t size);
bool get(int type);
void new_mq(long length);
bool mq_put(int number);
bool mq_gives(int expected);
char *map_pages(int count);
long new_keyring(int number, long parent);
bool set_timer(int timer, int flags);

#endif
