#!/usr/bin/env bash
# The first released version, built from this repository's history. A test opens a home that it made.
. "$(dirname "$0")/../lib.sh"

build_release() {
  local source=$TOOLS/released/source
  rm -rf "$source" && mkdir -p "$source"
  git archive "$1" | tar -x -C "$source"
  CGO_ENABLED=0 go build -C "$source" -buildvcs=false -o ../vantage-mcp ./cmd/vantage-mcp
}

if git cat-file -e ef1de1b 2>/dev/null; then
  once released build_release ef1de1b
fi
