#!/usr/bin/env bash
# Real MCP servers that keep state between calls: one for git, and one that drives a browser.
. "$(dirname "$0")/../lib.sh"

npm_packages stateful @playwright/mcp@0.0.88 @cyanheads/git-mcp-server@2.15.3
