# SPDX-License-Identifier: GPL-2.0
# Writes the SQL for `count` operations.
BEGIN {
	print "CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT UNIQUE, body BLOB);"
	for (i = 1; i <= count; i++) {
		# Two primes: the names are distinct, and out of order.
		name = "'item " (i * 7919 % 1000003) "'"
		print "INSERT INTO items (name, body) VALUES (" name ", zeroblob(200));"
		print "SELECT 'found' FROM items WHERE name = " name ";"
	}
	print "SELECT 'rows ' || count(*) FROM items;"
}
