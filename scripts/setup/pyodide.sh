#!/usr/bin/env bash
# Pyodide, in the engine cache that all tests share, and the CPython that scripts' answers are compared with.
# With --embed, it is also put where `go build -tags embed_pyodide` takes it from.
. "$(dirname "$0")/../lib.sh"

version=$(sed -n 's/^\tVersion = "\(.*\)"$/\1/p' internal/agent/script/pyodide/pyodide.go)
archive=$TOOLS/python/pyodide-$version.tgz
if [[ ! -f $archive ]]; then
  command -v npm >/dev/null || conda node nodejs=24
  mkdir -p "$TOOLS/python"
  PATH=$PATH:$TOOLS/node/bin npm pack --ignore-scripts --loglevel=error --pack-destination "$TOOLS/python" "pyodide@$version" >/dev/null
fi
if [[ ${1-} == --embed ]]; then
  cp "$archive" internal/agent/script/pyodide/pyodide.tgz
else
  debian python3
fi
