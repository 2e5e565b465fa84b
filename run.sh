#!/usr/bin/env bash
# Audio kinship verification, from recordings to a report and a model. With no arguments it runs the demo.
# Options: ./run.sh --help. The stages: docs/stages.md.
set -euo pipefail
recipe=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

# `akv run` reads the options, checks data, models and Kaldi, locks WORK, and then runs this script again inside WORK.
if [[ ${1:-} != --started ]]; then
  if [[ " $* " == *" --data"[\ =]* ]]; then "$recipe/steps/install.sh"; else "$recipe/steps/install.sh" demo; fi
  source "$recipe/path.sh"
  source "$recipe/cmd.sh"
  AKV_INVOKED_AS=$0 exec akv run --recipe "$recipe" "$@"
fi

# `step SCRIPT INPUT... OUTPUT` runs the script, unless OUTPUT is up to date.
source "$recipe/steps/common.sh"

if stage 0 "prepare and validate"; then
  if [[ $simulate ]]; then step local/make_demo.sh data/demo; fi
  step steps/prepare.sh data/original
fi

if stage 1 "split by family, write trials"; then
  step steps/split.sh data/original data/splits
fi
if [[ -e data/splits/no_conversion ]]; then conditions=(original); fi

if scored converted && stage 2 "mels of the training set"; then
  step steps/make_mels.sh data/splits/train exp/mel
fi

if scored converted && stage 3 "train the converters"; then
  step steps/train_conversion.sh data/splits/train exp/mel exp/conversion
fi

if scored converted && stage 4 "convert and synthesise"; then
  step steps/synthesise.sh exp/conversion data/original data/converted
  step steps/check_conversion.sh data/converted exp/conversion_check
  if scored resynthesised; then step steps/synthesise.sh none data/original data/resynthesised; fi
fi

if { uses ivector || uses xvector; } && stage 5 "Kaldi MFCC and VAD"; then
  for c in "${conditions[@]}"; do step steps/make_mfcc.sh "data/$c" "exp/mfcc/$c"; done
fi

if uses ivector && stage 6 "Kaldi UBM and i-vectors"; then
  step steps/train_ivector.sh data/splits/train exp/mfcc/original exp/ivector/model
  for c in "${conditions[@]}"; do
    step steps/extract_kaldi.sh ivector exp/ivector/model "data/$c" "exp/mfcc/$c" "exp/ivector/$c"
  done
fi

if uses xvector && stage 7 "Kaldi x-vectors"; then
  step steps/train_xvector.sh data/splits/train exp/mfcc/original exp/xvector/model
  for c in "${conditions[@]}"; do
    step steps/extract_kaldi.sh xvector exp/xvector/model "data/$c" "exp/mfcc/$c" "exp/xvector/$c"
  done
fi

if { uses wav2vec || uses encoder; } && stage 8 "wav2vec and speaker encoder"; then
  if uses wav2vec; then step steps/choose_layer.sh data/splits/dev exp/wav2vec/model; fi
  for c in "${conditions[@]}"; do
    if uses wav2vec; then step steps/extract_neural.sh wav2vec "data/$c" "exp/wav2vec/$c"; fi
    if uses encoder; then step steps/extract_neural.sh encoder "data/$c" "exp/encoder/$c"; fi
  done
fi

if stage 9 "train back ends, set thresholds on dev"; then
  step steps/train_backends.sh data/splits exp/backend
fi

if stage 10 "score test, report, export"; then
  step steps/report.sh data/splits exp/backend exp/report
  if [[ ${features[*]} ]]; then step steps/export.sh exp/backend exp/report exp/model; fi
  akv step export.show exp/report exp/model
fi
