# shellcheck shell=bash
# What the scripts share. Each installer does nothing when its work is already done.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TOOLS=${VANTAGE_TEST_TOOLS:-$HOME/.cache/vantage-mcp-test}
SETUP=$(basename "$0" .sh)
NEEDS_MICROMAMBA=69 # the exit status of a script that has said so
mkdir -p "$TOOLS"
cd "$ROOT"

# once NAME COMMAND...: runs the command unless it already succeeded with the same words.
once() {
  local stamp=$TOOLS/.$1.done
  shift
  [[ -f $stamp && $(<"$stamp") == "$*" ]] && return
  echo "installing: $*" >&2
  "$@"
  echo "$*" >"$stamp"
}

# leave_out TEXT: says what cannot be installed, and how to get it. In CI that is a failure.
# scripts/test collects these lines in $LEFT_OUT, and prints them after the tests.
leave_out() {
  echo "$1" | tee -a "${LEFT_OUT:-/dev/null}" >&2
  [[ -z ${CI-} ]] || exit 1
}

# debian PACKAGE...: installs Debian packages. It uses sudo only in CI.
debian() {
  local sudo=() missing=() package
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null || [[ $EUID != 0 && -z ${CI-} ]]; then
    leave_out "$SETUP: install these Debian packages, or their like: sudo apt-get install ${missing[*]}"
    return
  fi
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get -o DPkg::Lock::Timeout=600 update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -qq -y --no-install-recommends "$@" >/dev/null
}

# conda NAME SPEC...: installs conda-forge packages in $TOOLS/NAME.
conda() {
  local name=$1
  shift
  if [[ ! -f $TOOLS/.$name.done ]] && ! command -v micromamba >/dev/null; then
    leave_out "$SETUP: $* and what builds on it need micromamba, from https://mamba.readthedocs.io"
    exit "$NEEDS_MICROMAMBA"
  fi
  once "$name" micromamba create -q -y -p "$TOOLS/$name" --override-channels -c conda-forge "$@"
}

# npm_packages NAME PACKAGE@VERSION...: installs npm packages in $TOOLS/NAME/node_modules, with Node in $TOOLS/node.
npm_packages() {
  local name=$1
  shift
  conda node nodejs=24
  PATH=$TOOLS/node/bin:$PATH once "$name" npm install --prefix "$TOOLS/$name" --ignore-scripts --no-audit --no-fund --loglevel=error "$@"
}
