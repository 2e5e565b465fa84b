#!/usr/bin/env bash
# In a checkout, make .venv and install akv with the given extras, unless that is done.
# Usage: steps/install.sh [EXTRA]...
set -euo pipefail
if [[ ${1:-} == --help || ${1:-} == -h ]]; then sed -n '2,3s/^# //p' "$0" && exit; fi
cd "$(dirname "${BASH_SOURCE[0]}")/.."
[[ -f pyproject.toml ]] || exit 0 # a copy of the recipe uses the akv that made it

# Two installs at once corrupt .venv, so the second waits.
exec 9<pyproject.toml
flock 9 || true # some network file systems cannot lock

installed() { cmp -s pyproject.toml ".venv/installed-$1"; }
missing=
for extra in base "$@"; do installed "$extra" || missing=yes; done
[[ $missing ]] || exit 0

version=$(<.python-version)
python=${PYTHON:-python$version}
usable() { "$1" -c "import sys; sys.exit(sys.version_info < (${version/./, }))" 2>/dev/null; }
if ! usable .venv/bin/python; then
  if ! usable "$python"; then
    echo "Error: akv needs Python $version, and \`$python\` is missing or older. Install it, or set PYTHON to its path." >&2
    exit 1
  fi
  if [[ -x .venv/bin/python ]]; then
    # It may hold packages that the user added, so it is not ours to delete.
    echo "Error: $PWD/.venv was made with a Python older than $version. Delete that folder and run again." >&2
    exit 1
  fi
fi

echo "Installing akv into $PWD/.venv; the first time, this takes a few minutes." >&2
# pip takes a half-written package for a whole one, so a first install that was interrupted starts over.
if [[ -e .venv/unfinished ]]; then rm -r .venv; fi
if [[ ! -e .venv ]]; then mkdir .venv && touch .venv/unfinished; fi
[[ -x .venv/bin/pip ]] || "$python" -m venv .venv
.venv/bin/python -m pip install --quiet --editable ".${*:+[$(IFS=, && echo "$*")]}" >&2
for extra in base "$@"; do cp pyproject.toml ".venv/installed-$extra"; done
rm -f .venv/unfinished
