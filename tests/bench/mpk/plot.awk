# SPDX-License-Identifier: GPL-2.0
# Draws the output of one or more `bench SCALE --sweep` as SVG, by medians.
# -v unit=TEXT names a thousand of the clock's nanoseconds.

function median(point,    count, i, j, below) {
	count = samples[point]
	for (i = 1; i <= count; i++) {
		below = 0
		for (j = 1; j <= count; j++)
			below += time[point, j] < time[point, i] || (time[point, j] == time[point, i] && j < i)
		if (below == int(count / 2))
			return time[point, i]
	}
}

function x(percent) { return 60 + 4.6 * percent }
function y(nanoseconds) { return 290 - 250 * nanoseconds / top }

function text(left, level, anchor, colour, words) {
	printf "<text x='%d' y='%d' text-anchor='%s' fill='%s'>%s</text>\n", left, level, anchor, colour, words
}

function rule(nanoseconds, style) {
	printf "<path d='M%d %.1fH%d' %s/>\n", x(0), y(nanoseconds), x(100), style
}

{ time[$1 " " $2, ++samples[$1 " " $2]] = $3 }

END {
	for (point in samples)
		if (median(point) > top)
			top = median(point)
	top = 1000 * (int(top / 1000) + 1)
	print "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 660 340' font-family='sans-serif' font-size='12'>"
	print "<rect width='660' height='340' fill='white'/>"
	text(10, 20, "start", "#222", (unit ? unit : "Microseconds") " for one mpk_mprotect() of one page")
	for (level = 0; level <= top; level += 1000) {
		rule(level, "stroke='#ddd'")
		text(52, y(level) + 4, "end", "#222", level / 1000)
	}
	for (hits = 0; hits <= 100; hits += 20)
		text(x(hits), 308, "middle", "#222", hits "%")
	text(x(50), 328, "middle", "#222", "Calls that go to a group that keeps its key")

	text(540, 50, "start", "#222", "Eviction rate")
	split("#1b9e77 #66a61e #7570b3 #d95f02 #e7298a", colours)
	for (i = 5; i >= 1; i--) {
		rate = 25 * (i - 1)
		printf "<polyline fill='none' stroke='%s' stroke-width='2' points='", colours[i]
		for (hits = 0; hits <= 100; hits += 10)
			printf "%d,%.1f ", x(hits), y(median(rate " " hits))
		print "'/>"
		text(540, 160 - 18 * i, "start", colours[i], rate "%")
	}
	rule(median("mprotect 0"), "stroke='#222' stroke-dasharray='5'")
	text(526, y(median("mprotect 0")) + 4, "start", "#222", "mprotect()")
	print "</svg>"
}
