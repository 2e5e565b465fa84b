# shellcheck shell=bash
# The job launcher, unless --cmd names another:
#   local                                                   this machine
#   slurm                                                   sbatch
#   akv-launch --slurm --mem 4G --sbatch=--partition=long   sbatch, with options
#   /opt/kaldi/egs/wsj/s5/utils/queue.pl --config ...       anything with run.pl's contract
export AKV_CMD=${AKV_CMD:-local}
