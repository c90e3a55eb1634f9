#!/bin/sh
# Puts a pinned tool in bin/. Building these two takes minutes, so where there
# is micromamba, it takes conda-forge's build of the same version.
set -eu
cd "$(dirname "$0")/.."

case "${1-}" in
buf) version=1.66.0 package=github.com/bufbuild/buf/cmd/buf ;;
golangci-lint) version=2.12.2 package=github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
*)
	echo "usage: $0 buf|golangci-lint" >&2
	exit 2
	;;
esac

mkdir -p bin
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if command -v micromamba >/dev/null &&
	micromamba create --quiet --yes --prefix "$scratch/env" --override-channels --channel conda-forge "$1=$version"; then
	install "$scratch/env/bin/$1" bin/
else
	GOBIN="$PWD/bin" go install "$package@v$version"
fi
touch "bin/$1" # Go leaves an unchanged program alone
