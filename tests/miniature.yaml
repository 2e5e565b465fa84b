# The whole recipe at the smallest sizes that still run every step.
extends: small_cyclegan.yaml
conversion: {resynthesised: true}
gan: {width: 4, steps: 20}
vocoder: {iterations: 4}
ivector: {gaussians: 4, dim: 10, ubm_iterations: 3, iterations: 2}
xvector: {width: 16, steps: 20, batch: 8, crop_frames: 40}
triplet: {seeds: 2, epochs: 1}
resamples: 100
