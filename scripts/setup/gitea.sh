#!/usr/bin/env bash
# A real git server, which is also a real OpenAPI app.
. "$(dirname "$0")/../lib.sh"

command -v git >/dev/null || debian git
command -v ssh-keygen >/dev/null || debian openssh-client
conda gitea gitea=1.25.5
