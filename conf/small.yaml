# Minutes on two cores for a few hours of audio, with openly downloadable models only.
conversion:
  resynthesised: false
gan:
  width: 16
  steps: 300
  generator_rate: 5.0e-4
  discriminator_rate: 5.0e-4
  cycle_weight: 1.5
  averaging: 0.97
vocoder:
  model: griffin-lim
  iterations: 16
features: [ivector, xvector, wav2vec]
ivector:
  gaussians: 32
  dim: 100
  ubm_frames: 100000
  ubm_iterations: 10
  iterations: 3
xvector:
  model: null
  width: 96
  steps: 400
  batch: 32
  crop_frames: 80
wav2vec:
  model: facebook/wav2vec2-base-960h
  max_layer: 3
  skip_pauses: true
