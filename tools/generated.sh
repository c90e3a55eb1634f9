#!/bin/sh
# Generates Go code and the OpenAPI file from the proto files. "write" puts them
# in place; "check" fails if any is stale, missing, left over or unknown to git.
set -eu
cd "$(dirname "$0")/.."

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
bin/buf generate --output "$fresh"

case "${1-}" in
write)
	find proto -name '*.pb.go' -exec rm {} +
	cp -R "$fresh/proto" .
	;;
check)
	status=0
	for file in $({ find proto -name '*.pb.go' && cd "$fresh" && find proto -type f; } | sort -u); do
		if ! cmp -s "$file" "$fresh/$file"; then
			echo "$file does not match the proto files: run make generate" >&2
			status=1
		elif [ -e .git ] && ! git ls-files --error-unmatch "$file" >/dev/null 2>&1; then
			echo "$file is not tracked: run git add $file" >&2
			status=1
		fi
	done
	exit "$status"
	;;
*)
	echo "usage: $0 write|check" >&2
	exit 2
	;;
esac
