# The waveforms with the time of bounce and the D·Δh that the classifiers see.
aligned_waveforms:
  type: pickle.PickleDataset
  filepath: ${_intermediate}/aligned_waveforms.pkl

# GR waveforms that serve only to correct GREP: those with no EOS, or too few to split.
gr_references:
  type: pickle.PickleDataset
  filepath: ${_intermediate}/gr_references.pkl
