#!/bin/sh
# Puts a pinned tool in bin/. Building these takes minutes, so where there is
# micromamba, it takes conda-forge's build of the same version.
set -eu
cd "$(dirname "$0")/.."

conda=${1-}
case "$conda" in
buf) version=1.66.0 package=github.com/bufbuild/buf/cmd/buf ;;
golangci-lint) version=2.12.2 package=github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
helm) version=4.2.0 package=helm.sh/helm/v4/cmd/helm conda=kubernetes-helm ;;
prometheus) version=2.34.0 ;;
*)
	echo "usage: $0 buf|golangci-lint|helm|prometheus" >&2
	exit 2
	;;
esac

mkdir -p bin
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if command -v micromamba >/dev/null &&
	micromamba create --quiet --yes --prefix "$scratch/env" --override-channels --channel conda-forge "$conda=$version"; then
	install "$scratch/env/bin/$1" bin/
elif [ "$1" = prometheus ]; then
	# go install can't build it, so this takes the version that Debian has.
	(cd "$scratch" && apt-get download prometheus && dpkg --extract prometheus_*.deb .)
	install "$scratch/usr/bin/prometheus" bin/
else
	GOBIN="$PWD/bin" go install "$package@v$version"
fi
touch "bin/$1" # Go leaves an unchanged program alone
