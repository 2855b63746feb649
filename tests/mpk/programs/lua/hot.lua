-- SPDX-License-Identifier: GPL-2.0
-- hot.lua COUNT: has that many functions compiled, and checks what they return. A second pass
-- makes a branch of each hot, so that LuaJIT patches code in its older areas.
local count, steps = assert(tonumber(arg[1]), "usage: hot.lua COUNT"), 200
local source = [[
local sum, odd = 0, ...
for step = 1, %d do
  if odd and step %% 2 == 1 then sum = sum - step else sum = sum + %d end
end
return sum]]

local functions = {}
for number = 1, count do
  functions[number] = assert(loadstring(source:format(steps, number)))
  assert(functions[number](false) == steps * number)
end
-- A stride, so that one patch is seldom in the area of the last.
for turn = 1, count do
  local number = turn * 7919 % count + 1
  assert(functions[number](true) == steps / 2 * number - (steps / 2) ^ 2)
end
assert(require("jit.util").traceinfo(count), "LuaJIT has compiled too little")
print("computed")
