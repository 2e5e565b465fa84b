# small.yaml with a CycleGAN's correction after the conversion by age and sex.
extends: small_cyclegan.yaml
conversion:
  method: psola-cyclegan
gan:
  cycle_weight: 0.3          # any tighter, and the GAN learns to change nothing
