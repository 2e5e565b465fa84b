# shellcheck shell=bash
# Shared by run.sh and the steps, which all run inside WORK on paths relative to it.
set -euo pipefail

# Each setting as a variable (ivector.dim is $ivector_dim), and the run's options.
[[ -f .akv/settings.sh ]] || { echo "$0: steps run inside a work directory; start from run.sh" >&2 && exit 2; }
source .akv/settings.sh

stage() { ((first_stage <= $1 && $1 <= last_stage)) && echo "Stage $1: $2"; }
uses() { [[ " ${features[*]} " == *" $1 "* ]]; }
scored() { [[ " ${conditions[*]} " == *" $1 "* ]]; }
step() { "$AKV_PYTHON" -m akv.recipe.step bash "$AKV_RECIPE/$1" "${@:2}"; }

# arguments COUNT "$@": show the calling script's opening comment unless it got COUNT arguments.
arguments() {
  (($# - 1 == $1)) && return
  sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2
  exit 2
}

require() {
  local file
  for file; do [[ -f $file ]] || { echo "$0: $PWD/$file is missing" >&2 && exit 1; }; done
}

# job_count MOST TABLE: never more jobs than the table has lines.
job_count() {
  local lines
  lines=$(wc -l <"$2")
  echo $((lines < $1 ? lines : $1))
}

# deal TABLE COUNT PREFIX: deal the lines to PREFIX.1.list ... PREFIX.COUNT.list.
deal() {
  mkdir -p "$(dirname "$3")"
  awk -v count="$2" -v prefix="$3" '{ print >(prefix "." (NR - 1) % count + 1 ".list") }' "$1"
}

# of_set DATA TABLE: the lines of the table whose clips are in that data directory.
of_set() { awk 'NR == FNR { wanted[$1]; next } $1 in wanted' "$1/utt2spk" "$2"; }

# oneDNN keeps kernels for every length that it meets, gigabytes of them. Clips come by length, so a few suffice.
keep_few_kernels() { export ONEDNN_PRIMITIVE_CACHE_CAPACITY=192; }

# launch [--gpu N] COUNT LOG COMMAND...: run COUNT jobs, which share the threads. JOB is each one's number.
launch() {
  local options=()
  if [[ $1 == --gpu ]]; then
    (($2 == 0)) || options=(--gpu "$2")
    shift 2
  fi
  local each=$((threads > $1 ? threads / $1 : 1))
  "${launcher[@]}" "${options[@]}" --num-threads $each "JOB=1:$1" "$2.JOB.log" \
    env OMP_NUM_THREADS=$each OPENBLAS_NUM_THREADS=$each MKL_NUM_THREADS=$each "${@:3}"
}
