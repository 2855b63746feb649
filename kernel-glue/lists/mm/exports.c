// SPDX-License-Identifier: GPL-2.0
/* The Rust functions behind <linux/ilist.h>. Rust cannot export them itself. */

#include <linux/export.h>
#include <linux/ilist.h>

#include "glue.h"

EXPORT_SYMBOL_GPL(__ilist_add);
EXPORT_SYMBOL_GPL(__ilist_add_after);
EXPORT_SYMBOL_GPL(__ilist_add_before);
EXPORT_SYMBOL_GPL(__ilist_add_tail);
EXPORT_SYMBOL_GPL(__ilist_bulk_move_tail);
EXPORT_SYMBOL_GPL(__ilist_check_linked);
EXPORT_SYMBOL_GPL(__ilist_clear);
EXPORT_SYMBOL_GPL(__ilist_count_nodes);
EXPORT_SYMBOL_GPL(__ilist_del);
EXPORT_SYMBOL_GPL(__ilist_first);
EXPORT_SYMBOL_GPL(__ilist_first_rcu);
EXPORT_SYMBOL_GPL(__ilist_is_singular);
EXPORT_SYMBOL_GPL(__ilist_last);
EXPORT_SYMBOL_GPL(__ilist_move);
EXPORT_SYMBOL_GPL(__ilist_move_tail);
EXPORT_SYMBOL_GPL(__ilist_next);
EXPORT_SYMBOL_GPL(__ilist_prev);
EXPORT_SYMBOL_GPL(__ilist_release);
EXPORT_SYMBOL_GPL(__ilist_replace);
EXPORT_SYMBOL_GPL(__ilist_reserve);
EXPORT_SYMBOL_GPL(__ilist_reserve_kept);
EXPORT_SYMBOL_GPL(__ilist_reserve_rcu);
EXPORT_SYMBOL_GPL(__ilist_splice);
EXPORT_SYMBOL_GPL(__ilist_splice_tail);
EXPORT_SYMBOL_GPL(__ilist_step_next);
EXPORT_SYMBOL_GPL(__ilist_step_prev);
EXPORT_SYMBOL_GPL(__ilist_step_rcu);
EXPORT_SYMBOL_GPL(__ilist_swap);
EXPORT_SYMBOL_GPL(__ilist_swap_room);
EXPORT_SYMBOL_GPL(__ilist_unlink);

/* For tests. */
EXPORT_SYMBOL_GPL(ironheap_lists_get_usage);
