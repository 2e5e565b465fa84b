#!/usr/bin/env bash
# Audio kinship verification, from recordings to a report and a model. With no arguments it runs the demo.
# Options: ./run.sh --help. The stages, and how to add one: docs/stages.md.
#
# `step [--settings KEYS] COMMAND... OUT` runs the command inside WORK, unless the folder OUT is up to date: made by the
# same command, from the same settings and the same content of every path that the command names.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/steps/lib/recipe.sh"

audio="wav.scp segments"
labels="$audio utt2spk utt2age spk2gender"
domains="ages conversion.target conversion.sources"
analysis=vocoder.model training=gan learnt_from=$labels synthesis="precision vocoder conversion.clip_seconds"
if ((!converter_vocodes)); then
  analysis=conversion.method training="psola gan" learnt_from="$labels utt2lang kin"
  synthesis="precision conversion.clip_seconds"
fi

# Whatever is fitted is made once for each prefix. With --folds, the empty prefix is the final model's.
prefixes=("") tested=("")
if ((folds)); then
  mapfile -t tested < <(seq -f 'fold%.0f/' "$folds")
  prefixes+=("${tested[@]}")
fi

kind() { local name=${1}_kind && echo "${!name}"; }
stage_of() { case $(kind "$1") in ivector) echo 6 ;; xvector) echo 7 ;; *) echo 8 ;; esac }

# in_fold PREFIX FEATURE DATASET: the prefix of what is made from them, which is empty if no fold changes it.
in_fold() { if [[ $3 == *converted ]] || among "$2" "${fitted_features[@]}"; then echo "$1"; fi; }

# each_stream FUNCTION FEATURE: call FUNCTION PREFIX FEATURE DATASET for each set of vectors that is needed.
each_stream() {
  local prefix dataset
  for prefix in "${prefixes[@]}"; do
    for dataset in "${datasets[@]}" "${augmented[@]}"; do
      if [[ $(in_fold "$prefix" "$2" "$dataset") == "$prefix" ]]; then "$1" "$prefix" "$2" "$dataset"; fi
    done
  done
}

mfcc() { step --settings mfcc --tables "$audio" steps/make_mfcc.sh "data/$1$3" "exp/$1mfcc/$3"; }

extractor() {
  local train=data/splits/$1train model=exp/$1$2/model
  case $(kind "$2") in
  ivector)
    step --settings "seed $2" --tables utt2spk steps/train_ivector.sh --feature "$2" "$train" exp/mfcc/original "$model"
    ;;
  xvector)
    step --settings "seed precision $2" --tables utt2spk --gpu \
      akv make extractor --feature "$2" --train "$train" --mfcc exp/mfcc/original "$model"
    ;;
  *)
    step --settings "seed precision $2" --gpu akv make extractor --feature "$2" --train "$train" --dev "data/splits/$1dev" "$model"
    ;;
  esac
}

embeddings() {
  local own options=()
  own=$(in_fold "$1" - "$3")
  if [[ $(stage_of "$2") != 8 && ($3 != augmented* || -e exp/${own}mfcc/$3) ]]; then options=(--mfcc "exp/${own}mfcc/$3"); fi
  if [[ $3 == original ]]; then extractor "$1" "$2"; fi
  step --tables "$audio fitted_on" steps/extract_embeddings.sh "${options[@]}" \
    "exp/$(in_fold "$1" "$2" original)$2/model" "data/$own$3" "exp/$1$2/$3"
}

# streams_of PREFIX: set $streams to DATASET FEATURE FOLDER for each set of vectors that the prefix scores.
streams_of() {
  local dataset feature
  streams=()
  for dataset in "${datasets[@]}"; do
    for feature in "${features[@]}"; do
      streams+=("$dataset" "$feature" "exp/$(in_fold "$1" "$feature" "$dataset")$feature/$dataset")
    done
  done
}

# material_of PREFIX: set $material to the options that say what the prefix's safeguards are made from.
material_of() {
  local dataset feature folder
  material=(--sound exp/sound/original)
  if ((${#augmented[@]})); then material+=(--augmented data/augmented exp/sound/augmented); fi
  for dataset in "${augmented[@]}"; do
    for feature in "${features[@]}"; do
      folder=exp/$(in_fold "$1" "$feature" "$dataset")$feature/$dataset
      if [[ -e $folder ]]; then material+=(--embeddings "${made_from[$dataset]}" "$feature" "$folder"); fi
    done
  done
}

# Augmented clips go wherever the model's own audio goes, but no back end is trained on them.
declare -A made_from=([augmented]=original [augmented_converted]=converted)
augmented=()
if ((augmentation_per_clip && ${#features[@]})); then augmented=(augmented); fi

# A pretrained model that is missing or damaged stops the run now, and not hours in.
needed=() kaldi_features=()
if among converted "${datasets[@]}" && ((converter_vocodes)) && { runs 2 || runs 4; }; then needed+=(vocoder); fi
for feature in "${features[@]}"; do
  if runs "$(stage_of "$feature")" || { [[ $feature == "$judge" ]] && among converted "${datasets[@]}" && runs 4; }; then
    needed+=("$feature")
  fi
  if [[ $(stage_of "$feature") != 8 ]]; then kaldi_features+=("$feature"); fi
done
akv check-models "${needed[@]}"

if stage 0 "prepare and validate"; then
  if [[ $data ]]; then
    step --settings "audio corpus" --tables none steps/prepare.sh --from="$invoked_from" "$data" data/original
  else
    step --settings demo local/make_demo.sh data/demo
    step --settings audio steps/prepare.sh data/demo data/original
  fi
fi

if stage 1 "find copies, split by family, write trials, augment"; then
  step --tables "$audio utt2spk spk2name" akv make copies data/original exp/copies
  step --settings "split trials conversion.method $domains" \
    akv make splits --folds "$folds" --copies exp/copies data/original data/splits
  if ((${#augmented[@]})); then step --settings "seed augmentation" steps/augment.sh data/original data/augmented; fi
fi
if [[ -e data/splits/no_conversion ]]; then datasets=(original); fi
if [[ ! -e data/augmented ]]; then augmented=(); fi # the user has replaced stage 1

if among converted "${datasets[@]}"; then
  if stage 2 "mels of the training set"; then
    for p in "${prefixes[@]}"; do
      step --settings "$analysis $domains" --tables "$labels" steps/make_mels.sh "data/splits/${p}train" "exp/${p}mel"
    done
  fi

  if stage 3 "train the converters"; then
    for p in "${prefixes[@]}"; do
      step --settings "seed precision $training conversion.method conversion.stop_on_collapse $domains" \
        --tables "$learnt_from" steps/train_conversion.sh "data/splits/${p}train" "exp/${p}mel" "exp/${p}conversion"
    done
  fi

  if stage 4 "convert and synthesise"; then
    for p in "${prefixes[@]}"; do
      step --settings "$synthesis $domains" --tables "$labels" \
        steps/synthesise.sh --converters "exp/${p}conversion" data/original "data/${p}converted"
      # Not its judge: other features must not stop a run that starts at a later stage.
      step --settings "seed conversion.stop_on_collapse $domains" --tables "$labels" akv make conversion-check \
        "data/splits/${p}train" "data/splits/${p}dev" "data/${p}converted" "exp/${p}conversion_check"
      if ((${#augmented[@]})); then
        step --settings "$synthesis $domains" --tables "$labels" \
          steps/synthesise.sh --converters "exp/${p}conversion" data/augmented "data/${p}augmented_converted"
      fi
    done
    if among resynthesised "${datasets[@]}"; then
      step --settings "$synthesis" --tables "$labels" steps/synthesise.sh data/original data/resynthesised
    fi
  fi
fi

if ((${#augmented[@]})) && among converted "${datasets[@]}" && [[ -e data/augmented_converted ]]; then
  augmented+=(augmented_converted)
fi

if ((${#kaldi_features[@]})) && stage 5 "Kaldi MFCC and VAD"; then each_stream mfcc -; fi

titles=([6]="Kaldi UBM and i-vectors" [7]="Kaldi x-vectors" [8]="the speaker encoder, wav2vec and other features")
for number in 6 7 8; do
  own=()
  for feature in "${features[@]}"; do if [[ $(stage_of "$feature") == "$number" ]]; then own+=("$feature"); fi; done
  if ((${#own[@]})) && stage $number "${titles[number]}"; then
    for feature in "${own[@]}"; do each_stream embeddings "$feature"; done
  fi
done

scoring="seed precision audio.max_excluded embeddings backends fusion triplet"
if stage 9 "train back ends, set thresholds on dev"; then
  for p in "${prefixes[@]}"; do
    streams_of "$p"
    step --settings "$scoring" steps/train_backends.sh "data/splits/${p}" "${streams[@]}" "exp/${p}backend"
  done
fi

if stage 10 "score test, report, export"; then
  scored=(data/splits) trained=() conversion=() extractors=() answers=()
  for p in "${tested[@]}"; do streams_of "$p" && scored+=("${streams[@]}") trained+=("exp/${p}backend"); done
  if among converted "${datasets[@]}"; then
    conversion=(--converters exp/conversion --conversion-check exp/conversion_check)
    for dataset in "${datasets[@]:1}"; do conversion+=(--audio "$dataset" "data/$dataset"); done
  fi
  step --tables "$audio" akv make pauses data/original exp/pauses
  if ((${#features[@]})); then
    for dataset in original "${augmented[@]::1}"; do
      step --tables "$audio" akv make sound "data/$dataset" "exp/sound/$dataset"
    done
    for p in "${tested[@]}"; do
      streams_of "$p" && material_of "$p" && answers+=(--answers "exp/${p}answers")
      step --reads "data/splits ${streams[*]}" akv make answers "${material[@]}" "exp/${p}backend" "exp/${p}answers"
    done
  fi
  step --settings all --reads "${scored[*]}" \
    akv make report --pauses exp/pauses "${answers[@]}" "${conversion[@]}" data/original "${trained[@]}" exp/report

  if ((${#features[@]})); then
    streams_of "" && material_of ""
    for feature in "${features[@]}"; do extractors+=(--extractor "$feature" "exp/$feature/model"); done
    step --settings all --reads "data/splits ${streams[*]}" --gpu \
      akv make model "${conversion[@]::2}" "${extractors[@]}" "${material[@]}" exp/backend exp/report exp/model
  fi
  akv summary exp/report exp/model
fi
