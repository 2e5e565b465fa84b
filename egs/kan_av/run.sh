#!/usr/bin/env bash
# The paper's experiment. Usage: egs/kan_av/run.sh LABELS_DIR AUDIO_DIR [run.sh's options]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
(($# >= 2)) || { sed -n '2s/^# //p' "$0" >&2 && exit 2; }
"$here/../../steps/install.sh"
source "$here/../../path.sh"

akv prepare kan-av "$1" "$2" work/corpora/kan_av ${CORRECTIONS:+--corrections "$CORRECTIONS"}
"$here/../../run.sh" --data work/corpora/kan_av --conf "$here/conf.yaml" "${@:3}"
