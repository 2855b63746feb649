// SPDX-License-Identifier: GPL-2.0
/* libmpk for Node. Each function takes a group's id and a number, and returns a number. */

#include <mpk.h>
#include <node/node_api.h>

#include "../reach.h"

static void *pages[64];

static int init(int id, int unused)
{
	return mpk_init(-1);
}

static int map(int id, int size)
{
	pages[id] = mpk_mmap(id, NULL, size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return pages[id] == MAP_FAILED ? -1 : 0;
}

static int end(int id, int unused)
{
	return mpk_end(id);
}

static int rights(int id, int unused)
{
	return reach(pages[id]);
}

static napi_value call(napi_env env, napi_callback_info info)
{
	napi_value arguments[2], result;
	int (*function)(int id, int number);
	int id = 0, number = 0, answer;
	size_t count = 2;

	napi_get_cb_info(env, info, &count, arguments, NULL, (void **)&function);
	napi_get_value_int32(env, arguments[0], &id);
	napi_get_value_int32(env, arguments[1], &number);
	answer = function(id, number);
	if (answer < 0)
		napi_throw_error(env, NULL, mpk_last_error());
	napi_create_int32(env, answer, &result);
	return result;
}

NAPI_MODULE_INIT()
{
	static const napi_property_descriptor functions[] = {
		{ .utf8name = "init", .method = call, .data = init },
		{ .utf8name = "map", .method = call, .data = map },
		{ .utf8name = "begin", .method = call, .data = mpk_begin },
		{ .utf8name = "end", .method = call, .data = end },
		{ .utf8name = "protect", .method = call, .data = mpk_mprotect },
		{ .utf8name = "rights", .method = call, .data = rights },
	};

	napi_define_properties(env, exports, sizeof(functions) / sizeof(*functions), functions);
	return exports;
}
