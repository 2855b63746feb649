// SPDX-License-Identifier: GPL-2.0
/* Writes to the caller's read-only pages. */

#include <linux/err.h>
#include <linux/mm.h>
#include <linux/uaccess.h>

#include "internal.h"

/*
 * Only plain data that the caller could make writable with mprotect(). A
 * sandbox that filters that call must filter this prctl() too.
 */
static bool is_metadata(struct vm_area_struct *vma)
{
	vm_flags_t needed = VM_READ | VM_MAYWRITE;
	vm_flags_t refused = VM_WRITE | VM_EXEC | VM_SHARED | VM_SHADOW_STACK |
			     VM_SEALED | VM_DROPPABLE;

	return vma && vma_is_anonymous(vma) && !vma->vm_file &&
	       (vma->vm_flags & (needed | refused)) == needed;
}

struct page *ironheap_mpk_pin(unsigned long address, unsigned int gup_flags)
{
	struct mm_struct *mm = current->mm;
	struct page *page;
	long pinned = -EACCES;

	if (mmap_read_lock_killable(mm))
		return ERR_PTR(-EINTR);
	if (is_metadata(vma_lookup(mm, address)))
		pinned = pin_user_pages(address & PAGE_MASK, 1,
					gup_flags | FOLL_WRITE | FOLL_FORCE, &page);
	mmap_read_unlock(mm);
	return pinned == 1 ? page : ERR_PTR(pinned ?: -EFAULT);
}

void ironheap_mpk_unpin(struct page *page)
{
	unpin_user_pages_dirty_lock(&page, 1, true);
}

int ironheap_mpk_write(unsigned long to, const void __user *from, size_t length)
{
	struct page *page;
	size_t left;

	if (length > PAGE_SIZE - offset_in_page(to))
		return -EINVAL;

	page = ironheap_mpk_pin(to, 0);
	if (IS_ERR(page))
		return PTR_ERR(page);
	left = copy_from_user(page_address(page) + offset_in_page(to), from, length);
	ironheap_mpk_unpin(page);
	return left ? -EFAULT : 0;
}
