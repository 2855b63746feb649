#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Prints the table "Size" of docs/architecture.md: the lines of tracked files that are
# neither blank nor comment. Tests, benchmarks, samples and examples are left out.
#
# A line of Rust is unsafe if any of it lies in an `unsafe` block or in the body of an
# `unsafe fn`, braces included, or if it begins an `unsafe impl`.
set -eu

cd "$(dirname "$0")/.."
files=$(git ls-files kernel-glue rust xtask)

printf '%s\n' "$files" | LC_ALL=C awk '
function part_of(path) {
	if (path ~ /^xtask\//) return "xtask"
	if (path ~ /^rust\/modrewrite\//) return "modrewrite"
	if (path ~ /^rust\/mpk\//) return "libmpk"
	if (path ~ /layers\/01|ksmap|\/domain\/|\/protected/) return "ksmap"
	if (path ~ /layers\/02|temporal|windows|_pkru/) return "temporal"
	if (path ~ /layers\/03|ilist|\/lists|api\/list/) return "lists"
	if (path ~ /layers\/04|rerand|\/moving\//) return "rerand"
	if (path ~ /layers\/05|mpk/) return "helper"
	return "allocator"
}

function add(column) {
	count[part, column]++
	if (part !~ /^(xtask|modrewrite|libmpk)$/)
		count["kernel", column]++
}

# Drops comments, and leaves a 0 for the text of each literal. `closer` is what ends the
# comment or string that is open, which may be on a later line.
function code_of(line,    code, n) {
	for (code = ""; line != ""; line = substr(line, n + 1)) {
		n = 1
		if (closer != "") {
			if (closer != "*/")
				code = code "0"
			if (escapes && line ~ /^\\/) {
				n = 2
			} else if (index(line, closer) == 1) {
				n = length(closer)
				closer = ""
			}
		} else if (line ~ /^\/\//) {
			break
		} else if (line ~ /^\/\*/) {
			n = 2
			closer = "*/"
			escapes = 0
		} else if (match(line, /^(b?r#*)?"/)) {
			n = RLENGTH
			escapes = n == 1
			closer = substr(line, 1, n - 1)
			sub(/^b?r/, "", closer)
			closer = "\"" closer
			code = code " 0"
		} else if (match(line, /^\047([^\\\047]|\\.[^\047]*)\047/)) {
			n = RLENGTH
			code = code " 0 "
		} else {
			if (match(line, /^[A-Za-z0-9_]+/))
				n = RLENGTH
			code = code substr(line, 1, n)
		}
	}
	return code
}

# `awaited` is the kind of item whose opening brace is yet to come, and `unsafe_at` and
# `test_at` are the depths at which the outermost of each kind began.
function count_rust(code,    is_unsafe, is_test, words, word, n, i) {
	if (code ~ /^[ \t]*#\[cfg\(test\)\]/ && !test_at)
		awaited = "test"
	is_unsafe = unsafe_at
	is_test = test_at || awaited == "test"
	gsub(/[^A-Za-z0-9_ \t]/, " & ", code)
	n = split(code, words)
	for (i = 1; i <= n; i++) {
		word = words[i]
		if (word == "unsafe" && !is_test) {
			if (words[i + 1] == "impl")
				is_unsafe = 1
			else if (words[i + 1] != "trait")
				awaited = "unsafe"
		} else if (word == "[" || word == "]") {
			brackets += word == "[" ? 1 : -1
		} else if ((word == ";" && !brackets) || (word == "fn" && words[i + 1] == "(")) {
			awaited = ""
		} else if (word == "{") {
			depth++
			if (awaited == "test")
				test_at = depth
			if (awaited == "unsafe" && !unsafe_at)
				is_unsafe = unsafe_at = depth
			awaited = ""
		} else if (word == "}") {
			if (unsafe_at == depth) unsafe_at = 0
			if (test_at == depth) test_at = 0
			depth--
		}
	}
	if (!is_test) add("rust")
	if (!is_test && is_unsafe) add("unsafe")
}

function count_source(path,    line, code) {
	closer = awaited = ""
	depth = brackets = unsafe_at = test_at = 0
	while ((getline line <path) > 0) {
		code = code_of(line)
		if (code !~ /[^ \t]/)
			continue
		if (path ~ /\.rs$/)
			count_rust(code)
		else
			add("c")
	}
	if (closer != "" || depth) {
		print "lines.sh: a brace, comment or string is left open in " path | "cat >&2"
		failed = 1
	}
}

# A hunk may begin inside a comment, so here one is known by how its line begins.
function count_patch(path,    line, in_hunk) {
	while ((getline line <path) > 0) {
		if (line ~ /^(diff|@@) /)
			in_hunk = line ~ /^@@/
		else if (in_hunk && line ~ /^[-+]/ && line !~ /^.[ \t]*(\/[*\/]|\*\/|[*#] |[*#]?$)/)
			add(line ~ /^\+/ ? "added" : "removed")
	}
}

function cell(part, column,    n) {
	n = count[part, column]
	return n >= 1000 ? sprintf(" %d,%03d |", n / 1000, n % 1000) : n ? " " n " |" : " |"
}

function row(title, part) {
	print "| " title " |" cell(part, "rust") cell(part, "unsafe") cell(part, "c") \
	      cell(part, "added") cell(part, "removed")
}

/\/(tests|examples|criterion)\/|\/tests\.rs$/ { next }
{ part = part_of($0) }
/\.(rs|c|h|S|inc)$/ { count_source($0) }
/\.patch$/ { count_patch($0) }
{ close($0) }

END {
	if (failed)
		exit 1
	print "| Part | Rust | Of that, unsafe | C and assembly | Patches add | Patches remove |"
	print "|---|--:|--:|--:|--:|--:|"
	row("The allocator, and what layers share", "allocator")
	row("`ksmap`", "ksmap")
	row("`temporal`", "temporal")
	row("`lists`", "lists")
	row("`rerand`", "rerand")
	row("The helper for libmpk", "helper")
	row("**All in the kernel**", "kernel")
	row("libmpk, in user space", "libmpk")
	row("modrewrite, on the host", "modrewrite")
	row("xtask, on the host", "xtask")
}'
