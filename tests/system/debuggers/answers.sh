# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Sourced: judges what a debugger has said of the specimens, each answer after a line "== NAME".

# says FILE NAME REGEX: the answer's lines are joined by semicolons.
says() {
	answer=$(sed -n "/^== $2\$/,/^== /{/^== /!p}" "$1" | tr '\n' ';')
	echo "$answer" | grep -Eq "$3" || { echo "# $answer" | cut -c-600 && false; }
}

# lists FILE NAME COUNT REGEX
lists() {
	[ "$(sed -n "/^== $2\$/,/^== /p" "$1" | grep -Ec "$4")" = "$3" ]
}

# check_answers PREFIX FILE: the debugger was asked about the eighth byte of each specimen.
check_answers() {
	hex='0x[0-9a-f]{16}'
	object="^$hex is 7 bytes into $hex,"
	allocated='Allocated by[^:]*:; specimen_allocate'
	freed='Freed by:; specimen_free'

	check "$1.live" says "$2" live "$object 200 bytes of specimen;State: live;${allocated}[^;]*;\$"
	check "$1.dead" says "$2" dead "$object 200 bytes of specimen;State: freed, and not .*$allocated.*$freed"
	check "$1.closed" says "$2" closed "$object 200 bytes of specimen_closed;.* closed;$allocated.*$freed"
	check "$1.traced" says "$2" traced "by task [0-9]+ on CPU [0-9]+:; specimen_allocate.*; do_one_initcall"
	check "$1.traced-closed" says "$2" traced_closed "closed;$allocated.*do_one_initcall.*$freed.*do_one_initcall"
	check "$1.requested" says "$2" asked_for_100 "$object 128 bytes of kmalloc-128;.*Requested: 100 bytes"
	check "$1.large" says "$2" large "$object 32768 bytes of kmalloc-large;State: live"
	check "$1.direct-map" says "$2" in_direct_map "another address within $hex, 200 bytes of specimen;"
	check "$1.credentials" says "$2" credentials "$object [0-9]+ bytes of cred;State: live"
	check "$1.no-object" says "$2" no_object "^$hex is in no object;\$"
	check "$1.walk-live" lists "$2" walk-live 1000 "^$hex"
	check "$1.walk-dead" lists "$2" walk-dead 300 "^$hex"
	check "$1.counts" says "$2" counts "(^|;)specimen +1000 +300( |;)"
	check "$1.misspelt" says "$2" misspelt 'did you mean specimen\?'
}
