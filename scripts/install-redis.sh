#!/bin/sh
# Puts a Redis server on PATH or in .venv/bin, unless one is there already.
set -eu

has() { PATH="$PATH:.venv/bin" command -v "$1" >/dev/null; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

if has redis-server || has valkey-server; then exit; fi

# conda-forge comes first, as it needs no root and starts no system service.
for conda in micromamba mamba conda; do
    if has $conda && $conda create --yes --quiet --prefix "$PWD/.venv/redis" \
        --override-channels --channel conda-forge redis-server; then
        ln -sf ../redis/bin/redis-server .venv/bin/redis-server
        exit
    fi
done

if has apt-get; then
    as_root apt-get update -qq
    as_root apt-get install --yes -qq redis-server
elif has dnf; then as_root dnf install --assumeyes valkey
elif has pacman; then as_root pacman --sync --noconfirm valkey
elif has apk; then as_root apk add redis
elif has brew; then brew install redis
else
    echo "Found no package manager. Install Redis or Valkey, put it on PATH, and try again." >&2
    exit 1
fi
