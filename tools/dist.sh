#!/bin/sh
# Builds dist/stockshard for GOOS and GOARCH. It needs no C library and no zone
# files, and holds no path of the machine that built it.
set -eu
cd "$(dirname "$0")/.."

# Go takes the version from git, whatever GOFLAGS says, if git can give one.
stamp=false
if [ -e .git ] && git rev-parse --verify HEAD >/dev/null 2>&1; then
	stamp=auto
fi

binary=dist/stockshard$(go env GOEXE)
CGO_ENABLED=0 go build -trimpath -buildvcs=$stamp -ldflags='-s -w' -o "$binary" ./cmd/stockshard
echo "Built $binary for $(go env GOOS)/$(go env GOARCH)."
