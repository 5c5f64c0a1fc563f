# The waveforms of Abylkairov et al. 2024 (CC BY 4.0), wide or long. Fetched if the file is missing.
raw_waveforms:
  type: ccsn_eos_kedro.datasets.WaveformTableDataset
  filepath: data/01_raw/GR_vs_GREP.csv
  doi: 10.5281/zenodo.13774509
  eos_names: {0: SFHo, 1: LS220, 2: HSDD2, 3: GShenFSU2.1}
