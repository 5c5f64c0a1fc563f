# The waveforms of Dimmelmeier et al. 2008 (arXiv:0806.4953): the authors' archive, or the directory
# data/01_raw/signal_data that holds its files.
raw_waveforms:
  type: ccsn_eos_kedro.datasets.WaveformFolderDataset
  name: Dimmelmeier et al. 2008
  path: data/01_raw/signal_data.tar.gz
  where_to_get: >-
    Download signal_data.tar.gz from the waveform catalogue of Dimmelmeier et al. 2008, under
    https://wwwmpa.mpa-garching.mpg.de/rel_hydro/, and save it there, or put its files in the
    directory data/01_raw/signal_data.
  # signal_s15a2o09_shen.dat has the progenitor s15 and the rotation a2o09. signal_e20a_ls.dat has
  # the progenitor e20a, which brings its own rotation. Mprog is the mass in the name: s11 has 11.2.
  pattern: 'signal_(?P<progenitor>[se](?P<Mprog>\d+)[ab]?)(?P<rotation>a\do\d+)?_(?P<eos>[a-z]+)'
  eos_names: {ls: LS, shen: Shen}
  time_unit: ms
  distance_kpc: 10
