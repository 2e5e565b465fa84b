# The paper's whole chain in minutes on two cores, at default.yaml's sizes, with openly downloadable models only.
augmentation:
  per_clip: 0
conversion:
  method: cyclegan
features: [ivector, xvector, wav2vec]
backends: [triplet-baseline, triplet, cosine, plda, kinship]
