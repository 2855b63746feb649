-- SPDX-License-Identifier: GPL-2.0
-- Throws the code away again and again, until its areas add up to more than the example's cache.
jit.opt.start("sizemcode=4096", "maxmcode=8192")
for _ = 1, 100 do
  jit.flush()
  local sum = 0
  for step = 1, 1000 do sum = sum + step end
  assert(sum == 500500 and require("jit.util").traceinfo(1))
end
print("computed")
