# SPDX-License-Identifier: GPL-2.0
# Takes two files of verdicts.awk, counts them, and fails if any program of the first does worse in the second.

BEGIN { FS = "\t" }
{ counts[FILENAME ": " $2]++ }
NR == FNR { verdict[$1] = $2; failed[$1] = $3; skipped[$1] = $4; next }

($2 != "passed" && $2 != verdict[$1]) || $3 > failed[$1] || $4 > skipped[$1] {
	print "# worse: " $0
	worse++
}

{ delete verdict[$1] }

END {
	for (kind in counts)
		print "# " kind ": " counts[kind]
	for (name in verdict) {
		print "# did not run: " name
		worse++
	}
	exit (worse > 0 || NR == FNR)
}
