# Every setting, with its default. Other conf files and --set change only what they name.
# The default system is the speaker encoder on the original audio. What it leaves off has a laptop's sizes here.

seed: 0                      # of all training; the split has its own
precision: auto              # auto: bf16 where the hardware has it, else int8 | fp32 | bf16 | int8: of wav2vec alone

audio:
  min_seconds: 0.25          # shorter clips are listed and left out
  max_excluded: 0.1          # the run stops if a larger share of the clips is unusable

augmentation:                # teaches the model to answer for degraded audio, which it would otherwise refuse
  per_clip: 1                # degraded versions of each clip; 0: none
  per_person: 8              # and at most so many of one person's
  conditions: [noise, telephone, echo, codec]
  noise: null                # a folder of your own noise recordings, to use beside the simulated noise

ages:
  young_below: 35
  old_above: 55

split:
  seed: 0
  ratios: [7, 1, 2]          # train, dev, test
  folder: null               # your own {train,dev,test}/utt2spk, with or without trials

trials:
  per_pair: 100              # most clip pairs for one pair of relatives; null: all
  age_tolerance: 0.5         # years between the negative and the positive; null: match sex only
  matched: true              # no target within a session; match devices and languages; drop what has no match

conversion:
  method: none               # psola | psola-cyclegan | cyclegan | warp | none: docs/conversion.md
  target: {ages: [middle], sexes: [m, f]}
  sources:                   # one converter each
    young: {ages: [young]}
    old: {ages: [old]}
  clip_seconds: null         # cut or repeat every synthesised clip to this length
  resynthesised: false       # if the method has a vocoder, also score audio that is vocoded but not converted
  stop_on_collapse: true     # stop if a converter no longer follows its input, or erases the speaker

psola:                       # and psola-cyclegan
  rounds: 4                  # of transport, after the warp. Each makes voices more like the target, and less distinct
  try_on_relatives: true     # leave out any step that does not bring training relatives closer across the age gap

gan:
  width: 16                  # channels of the first layer; CycleGAN-VC3 has 128
  steps: 300
  batch: 1
  crop_frames: 32
  generator_rate: 5.0e-4
  discriminator_rate: 5.0e-4
  cycle_weight: 1.5
  identity_weight: 0
  identity_steps: 10000      # the identity weight falls linearly to zero over these
  second_adversarial: false  # two more discriminators, for cycled mels
  start_from_warp: true      # learn a correction to the warp converter, not the whole mapping
  speech_crops: true         # centre each crop on speech
  match_sex: true            # pair each source crop with a target crop of the same sex
  averaging: 0.97            # decay of the running mean of weights that converts; 0: last weights
  processes: 1               # GPUs for each converter, through torchrun
  compile: auto              # auto: on a GPU, each step is a CUDA graph | true: and converters share one job | false

vocoder:
  model: griffin-lim         # hub name | folder | griffin-lim
  iterations: 16             # of Griffin-Lim

features: [encoder]          # and ivector, xvector, wav2vec, or a section of your own: docs/features.md
embeddings: {}               # your own, of the original audio: {name: path/to/vectors.scp}

mfcc:
  config: conf/mfcc.conf
  vad_config: conf/vad.conf

ivector:
  gaussians: 32
  dim: 100
  ubm_frames: 100000         # sampled from the training clips
  ubm_iterations: 10
  iterations: 3

xvector:
  model: null                # URL | folder | null: train one
  width: 96                  # this and the next three apply to a TDNN trained here
  steps: 400
  batch: 32
  crop_frames: 80

wav2vec:
  model: facebook/wav2vec2-base-960h   # hub name[@revision] | folder
  layer: auto                # auto: chosen on dev | last | a number, 0 being the transformer's input
  max_layer: 3               # the highest layer that auto tries
  skip_pauses: true          # cut pauses out first, which saves their share of the time

encoder:
  model: Wespeaker/wespeaker-resnet34-LM   # hub name[@revision] | folder
  file: voxceleb_resnet34_LM.onnx

backends: [cosine, plda, affine, kinship]   # and triplet, triplet-baseline
fusion: true                 # of the last back end, across features and audio conditions

triplet:
  seeds: 5
  average: scores            # scores: the seeds form one system | results: the mean of separate runs
  epochs: 5
  batch: 32
  rate: 1.0e-4
  momentum: 0.9
  margin: 1
  norm_penalty: 1.0e-3
  exact: false               # true: update every weight after every batch, at several times the cost

resamples: 1000              # of families, for each interval

demo:                        # the simulated corpus that is made when there is no --data
  families: 64
  clips: 2                   # for each person
  sentences: 32
  heritability: 0.9          # inherited share of each voice trait's variance
  seed: 0
