# The signals to identify. docs/inference.md has the entry for your own files.
observed_signals:
  type: ccsn_eos_kedro.datasets.detector.ExampleObservationsDataset
  noise_curve: A+
  distance_kpc: 20
  event_distance_kpc: 30
  seed: 2024      # differs from the catalogue's seed, so these waveforms are not in the catalogue

# Nuclear parameters to estimate, such as K, L or R_1.4: a table with a row for each `eos`.
eos_properties:
  type: ccsn_eos_kedro.datasets.eos.EosPropertiesDataset
  filepath: null

# The stages share these fits and this strain, which Kedro would otherwise copy for each node.
_shared: &shared {type: MemoryDataset, copy_mode: assign}
labelled_catalogue: *shared
whitened_signals: *shared
candidates: *shared
selected_candidates: *shared
check_folds: *shared
