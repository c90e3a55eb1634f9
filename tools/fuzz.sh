#!/bin/sh
# Runs every fuzz target for FUZZTIME (default 20s), and fails if any does.
# Arguments go to go test, such as -parallel=1. Go saves a failing input in the
# package's testdata/fuzz: commit it with the fix, and make test will repeat it.
set -eu
cd "$(dirname "$0")/.."

# One line for each target: its package's folder, and its name.
targets=$(go list -f '{{range .TestGoFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .XTestGoFiles}}{{$.Dir}}/{{.}}
{{end}}' ./... | while read -r file; do
	folder=${file%/*}
	sed -n "s|^func \(Fuzz[[:alnum:]_]*\)(.*|.${folder#"$PWD"} \1|p" "$file"
done)
if [ -z "$targets" ]; then
	echo "found no fuzz target" >&2
	exit 1
fi

failed=
while read -r folder name; do
	echo "== $name in $folder"
	# By default, Go may spend the whole time on shrinking one new input.
	go test "$folder" -run '^$' -fuzz "^$name\$" -fuzztime "${FUZZTIME:-20s}" -fuzzminimizetime 100x "$@" </dev/null ||
		failed="$failed $name"
done <<END
$targets
END
if [ -n "$failed" ]; then
	echo "failed:$failed" >&2
	exit 1
fi
