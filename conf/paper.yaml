# The paper (Sun et al., arXiv 2410.11120). Every departure from it:
# - The split is by family, so that no person is in two sets.
# - Middle-aged clips pass through the vocoder too, as in the authors' code; otherwise its artefacts would mark age.
# - The identity weight falls linearly from step 0 to step 10,000, where the paper says that it decays "later".
# - The UBM is diagonal, MFCCs have no dither, and the pretrained x-vector model gets its own 30 mel bins, not 40.
# - The triplet networks' tiny steps are summed over several batches, with no gradient dropped (triplet.exact).
# - Networks run in bf16 where they can, and otherwise wav2vec in int8 (precision).
# Where the paper is silent (the number of steps, the crop, which wav2vec and x-vector models, the triplet networks'
# epochs), this follows CycleGAN-VC3 and the authors' code.
extends: large.yaml
augmentation:
  per_clip: 0
trials:
  per_pair: null
  age_tolerance: null
  matched: false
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
