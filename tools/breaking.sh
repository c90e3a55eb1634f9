#!/bin/sh
# Holds the code to the last release, whose baseline is committed, so that no tag
# or history is needed. See docs/operating/releases.md.
#
#   (no argument)   fails if the proto files break the baseline
#   record          makes the present code the baseline, unless it breaks the old one
#   record --force  does so regardless: only for a baseline that was never released
set -eu
cd "$(dirname "$0")/.."

image=internal/test/shipping/baseline/testdata/proto.binpb

check() {
	bin/buf breaking --against "$image" || {
		echo "The proto files break the last release: see docs/operating/releases.md." >&2
		exit 1
	}
}

record() {
	go run ./internal/test/dbtest/withdb go test -count=1 -run '^TestReleased' \
		./cmd/stockshard ./internal/test/shipping/baseline ./migrations -record="$1"
	bin/buf build --exclude-source-info --output "$image"
}

case "$*" in
"")
	check
	;;
record)
	make -s bin/buf
	check
	record add
	;;
"record --force")
	make -s bin/buf
	record replace
	;;
*)
	echo "usage: $0 [record [--force]]" >&2
	exit 2
	;;
esac
