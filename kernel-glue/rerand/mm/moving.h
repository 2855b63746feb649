/* SPDX-License-Identifier: GPL-2.0 */
/* What the rerand layer's shims share. */
#ifndef MM_IRONHEAP_MOVING_H
#define MM_IRONHEAP_MOVING_H

#include <linux/types.h>

#include "../glue.h"
#include "glue.h"

struct kobject;

/* boot.c. call.S reads it. */
extern bool rerand_switches_stacks;

/* files.c */
int rerand_create_files(struct kobject *dir);

/* pools.c */
unsigned long rerand_count_stays(unsigned int reason);

/* Rust. Each is documented where it is defined, in linux/rerand/. */
bool ironheap_ask_for_rerand(const char *mode);
const char *ironheap_rerand_start(const struct ironheap_rerand_wishes *wishes);
const char *ironheap_rerand_mode(void);
bool ironheap_rerand_moves(void);

const char *ironheap_edit_module(const struct load_info *info);
bool ironheap_start_module(struct module *mod, const struct load_info *info);
void ironheap_stop_module(struct module *mod);

int ironheap_run_mover(void *unused);
void ironheap_move_now(void);
unsigned int ironheap_period_ms(void);
void ironheap_set_period_ms(unsigned int period);
u64 ironheap_rerand_figure(enum ironheap_rerand_figure figure);
void ironheap_list_modules(void *listing);

#endif /* MM_IRONHEAP_MOVING_H */
