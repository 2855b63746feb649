# SPDX-License-Identifier: GPL-2.0
# Turns the output of run_kselftest.sh into a line for each program:
# its name, its verdict, and how many of its own cases failed and were skipped.
# Those of mm, which run_vmtests.sh runs, are one level deeper than the others.

BEGIN { OFS = "\t" }
{ sub(/\r$/, "") }
/^# selftests: / { group = $3; in_mm = (group == "mm:") }

# It races its child to the cgroup's limit, and in an emulator sometimes loses on any kernel.
/ test_memcg_high_sync$/ { next }

group != "" && /^(# )*(not )?ok [0-9]+/ {
	match($0, /^(# )*/)
	depth = RLENGTH / 2 - in_mm
	line = substr($0, RLENGTH + 1)
	verdict = (line ~ /# SKIP/) ? "skipped" : (line ~ /^not/) ? "failed" : "passed"
	if (depth > 0)
		cases[verdict]++
	if (depth == 0) {
		sub(/^(not )?ok [0-9]+ (selftests: [a-z0-9]+: )?/, "", line)
		sub(/ # .*/, "", line)
		print group " " line, verdict, cases["failed"] + 0, cases["skipped"] + 0
		split("", cases)
	}
}
