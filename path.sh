# shellcheck shell=bash
# The recipe's environment. `source path.sh` puts `akv` on your PATH.

# To use your own Kaldi. Without it, conda-forge's CPU build is installed into ~/.cache/akv on first use.
# export KALDI_ROOT=/opt/kaldi

PATH="$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd)/.venv/bin:$PATH"
export PATH LC_ALL=C PYTHONUTF8=1
