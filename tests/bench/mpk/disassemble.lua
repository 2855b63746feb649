-- SPDX-License-Identifier: GPL-2.0
-- disassemble.lua FILE: runs the disassembler that comes with LuaJIT on 128 KiB of the file.
local code = assert(io.open(arg[1], "rb")):read("*a"):sub(0x10001, 0x30000)
local lines = 0
require("jit.dis_x64").disass(code, 0, function() lines = lines + 1 end)
assert(#code == 0x20000 and lines > #code / 15)
print("computed")
