#!/usr/bin/env bash
# More real MCP servers, from npm and PyPI, whose answers the tests compare with and without the hub.
. "$(dirname "$0")/../lib.sh"

npm_packages more-servers @modelcontextprotocol/server-memory@2026.8.31 @modelcontextprotocol/server-sequential-thinking@2026.8.31 time-mcp@1.0.6
conda uv uv=0.12.21 python=3.13

# The tests run `uvx --offline`, so each server is run once here to fill uv's cache.
cache_python_servers() {
  export UV_CACHE_DIR=$TOOLS/uv/cache UV_PYTHON=$TOOLS/uv/bin/python UV_COMPILE_BYTECODE=1
  for package in "$@"; do
    # shellcheck disable=SC2086 # an item may have uvx options after the package
    "$TOOLS/uv/bin/uvx" --quiet --system-certs --from $package python -c ''
  done
}
mapfile -t packages <e2e/testdata/python-servers.txt
once python-servers cache_python_servers "${packages[@]}"
