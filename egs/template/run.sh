#!/usr/bin/env bash
# Your own corpus. Usage: egs/template/run.sh CLIPS.csv KIN.csv [run.sh's options]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
(($# >= 2)) || { sed -n '2s/^# //p' "$0" >&2 && exit 2; }
"$here/../../steps/install.sh"
source "$here/../../path.sh"

data=work/corpora/$(basename "$here")
akv prepare table "$1" "$2" "$data"
"$here/../../run.sh" --data "$data" --conf "$here/conf.yaml" "${@:3}"
