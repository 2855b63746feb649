# SPDX-License-Identifier: GPL-2.0
# Every object comes from the same source, so all must be alike.
%.o: unit.c
	$(CC) -O2 -c -o $@ $<
