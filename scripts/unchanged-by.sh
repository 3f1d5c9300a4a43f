#!/bin/sh
# Runs a command, and fails if it adds, removes or changes a file under the current folder.
set -eu

fingerprint() { find . -name .git -prune -o -type f -exec cksum {} + | sort -k3; }

before=$(mktemp)
trap 'rm -f "$before"' EXIT
fingerprint >"$before"
"$@"
if ! fingerprint | diff "$before" -; then
	echo "'$*' changed the files above: commit its result" >&2
	exit 1
fi
