"""One vector for each clip: i-vector, x-vector, wav2vec or speaker encoder."""
