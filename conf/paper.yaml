# The paper (Sun et al., arXiv 2410.11120) to the letter, with one exception: the split is by family, as always.
# Where the paper is silent this follows CycleGAN-VC3 and the authors' code; see docs/stages.md.
trials:
  per_pair: null
  age_tolerance: null
conversion:
  clip_seconds: 3
  resynthesised: false
gan:
  width: 128
  steps: 500000
  batch: 1
  crop_frames: 64
  generator_rate: 2.0e-4
  discriminator_rate: 1.0e-4
  cycle_weight: 10
  identity_weight: 5
  identity_steps: 10000
  second_adversarial: false
  start_from_warp: false
  speech_crops: false
  match_sex: false
  averaging: 0
vocoder:
  model: speechbrain/tts-hifigan-libritts-16kHz
features: [ivector, xvector, wav2vec]
ivector:
  gaussians: 512
  dim: 400
wav2vec:
  model: audeering/wav2vec2-large-robust-24-ft-age-gender
  layer: last
backends: [triplet-baseline, triplet]
fusion: false
triplet:
  average: results
