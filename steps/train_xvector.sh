#!/usr/bin/env bash
# Import the pretrained x-vector model, or train a TDNN on the training speakers.
# Usage: train_xvector.sh TRAIN_DATA MFCC_DIR OUT
source "$(dirname "$0")/common.sh"
arguments 3 "$@"
train=$1 mfcc=$2 out=$3

if [[ $xvector_model ]]; then
  launch 1 "$out/log/import" akv step features.import_xvector "$out"
  exit
fi
require "$train/utt2spk" "$mfcc/feats.scp" "$mfcc/vad.scp"
mkdir -p "$out/log"
cp "$mfcc/mfcc.conf" "$mfcc/vad.conf" "$out"
of_set "$train" "$mfcc/feats.scp" >"$out/log/feats.list"
launch 1 "$out/log/frames" bash voiced_frames.sh xvector "scp:$out/log/feats.list" "scp:$mfcc/vad.scp" \
  "ark,scp:$out/frames.ark,$out/frames.scp"
launch --gpu "$gpu" 1 "$out/log/train" akv step features.train_xvector "$train" "$out/frames.scp" "$out"
rm "$out/frames.ark" "$out/frames.scp"
