#!/usr/bin/env bash
# What stands around a team's hub: its database, a load balancer, and systemd-analyze to check its unit.
. "$(dirname "$0")/../lib.sh"

debian postgresql nginx-light systemd
# Debian keeps the server's programs off the PATH.
for programs in /usr/lib/postgresql/*/bin; do
  if [[ -x $programs/initdb ]]; then ln -sfn "$programs" "$TOOLS/postgres"; fi
done
