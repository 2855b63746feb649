// SPDX-License-Identifier: GPL-2.0
/* The module loader's three calls, and its sections for Rust. */

#include <linux/ironheap_rerand.h>
#include <linux/module.h>
#include <linux/static_call_types.h>

#include "../../../kernel/module/internal.h"
#include "glue.h"

static Elf_Shdr *find_header(const struct load_info *info, const char *name)
{
	for (unsigned int i = 1; i < info->hdr->e_shnum; i++) {
		Elf_Shdr *header = &info->sechdrs[i];

		/* The loader has checked the bounds of these. */
		if (header->sh_type == SHT_PROGBITS &&
		    !strcmp(info->secstrings + header->sh_name, name))
			return header;
	}
	return NULL;
}

/* One that is not loaded lies in the loader's copy of the file. */
struct rerand_section rerand_find_section(const struct load_info *info, const char *name)
{
	const Elf_Shdr *header = find_header(info, name);

	if (!header)
		return (struct rerand_section){};
	return (struct rerand_section){ (u8 *)header->sh_addr, header->sh_size };
}

void rerand_trim_section(const struct load_info *info, const char *name, size_t bytes)
{
	Elf_Shdr *header = find_header(info, name);

	if (header)
		header->sh_size = min_t(size_t, header->sh_size, bytes);
}

/* The module has been relocated, is still writable, and has not been patched. */
int rerand_edit_module(struct module *mod, const struct load_info *info)
{
	const char *error = rerand_apply_plan(info);

	if (error) {
		pr_err("Ironheap rerand cannot load %s: %s\n", mod->name, error);
		return -ENOEXEC;
	}
#ifdef CONFIG_HAVE_STATIC_CALL_INLINE
	/* The other tables have yet to be measured. */
	mod->num_static_call_sites = min_t(size_t, mod->num_static_call_sites,
					   rerand_find_section(info, ".static_call_sites").bytes /
					   sizeof(struct static_call_site));
#endif
	return 0;
}

/* Its code is read-only by now, and none of it has run. */
int rerand_start_module(struct module *mod, const struct load_info *info)
{
	return ironheap_rerand_add_module(mod, info) ? 0 : -ENOMEM;
}

/* Its memory is about to be freed, whether or not it got as far as starting. */
void rerand_stop_module(struct module *mod)
{
	ironheap_rerand_remove_module(mod);
}
