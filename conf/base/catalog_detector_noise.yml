# Your own noise curves, such as `files: {O4: o4_asd.txt}`: frequency in Hz, and the ASD in 1/√Hz.
# The design curves need no entry.
noise_curves:
  type: ccsn_eos_kedro.datasets.detector.NoiseCurvesDataset
  path: data/01_raw
  files: {}

# Real strain to use as the noise of a forecast, such as
# `stretches: {O2: {strain: {H1: H1.hdf5, L1: L1.hdf5}, avoid_s: [1186741861.5]}}`. See docs/strain.md.
noise_strain:
  type: ccsn_eos_kedro.datasets.detector.NoiseStrainDataset
  path: data/01_raw
  stretches: {}

# Simulated supernovae whose chance of detection is forecast beside the catalogue's, such as
# `waveforms: [{file: s15.dat, time_unit: s, distance_kpc: 10, bounce_ms: 215}]`. With none, a
# synthetic supernova with no bounce signal is used.
forecast_simulations:
  type: ccsn_eos_kedro.datasets.detector.SimulationsDataset
  path: data/01_raw
  waveforms: []
