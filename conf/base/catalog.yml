# The data. To use your own, put a `raw_waveforms` entry in conf/local/catalog.yml;
# docs/data-sources.md has one for each layout.
raw_waveforms:
  type: ccsn_eos_kedro.datasets.SyntheticCatalogueDataset
  seed: 0
  counts:   # those of Abylkairov et al. 2024
    GR: {SFHo: 116, LS220: 120, HSDD2: 108, GShenFSU2.1: 108}
    GREP: {SFHo: 105, LS220: 105, HSDD2: 103, GShenFSU2.1: 99}

# The star of Appendix B, about as massive and as large as a proto-neutron star.
radial_profile:
  type: ccsn_eos_kedro.datasets.profile.PolytropeDataset
  mass_msun: 1.4
  radius_km: 30
  index: 1.5

# The cache of finished fits, which all studies share, and the processes that fill it.
# `study` and `compute` come from the parameters.
workers:
  type: ccsn_eos_kedro.datasets.workers.WorkersDataset
  path: data/06_models/fits
  n_jobs: ${globals:compute.n_jobs}
  scheduler: ${globals:compute.scheduler}
  metadata: {kedro-viz: {preview: false}}

# What pipelines pass to each other.
_intermediate: data/02_intermediate/${globals:study}

_prepared: &prepared
  type: pickle.PickleDataset

_facts: &facts
  <<: *prepared
  type: ccsn_eos_kedro.datasets.previews.FactsDataset

waveforms: {<<: *prepared, filepath: "${_intermediate}/waveforms.pkl"}
features: {<<: *prepared, filepath: "${_intermediate}/features.pkl"}
normalised_features: {<<: *prepared, filepath: "${_intermediate}/normalised_features.pkl"}
splits: {<<: *prepared, filepath: "${_intermediate}/splits.pkl"}
source: {<<: *facts, filepath: "${_intermediate}/source.pkl"}
provenance: {<<: *facts, filepath: "${_intermediate}/provenance.pkl"}

hyperparameters:
  type: ccsn_eos_kedro.datasets.hyperparameters.HyperparametersDataset
  filepath: ${_intermediate}/hyperparameters.json

model_labels:
  type: json.JSONDataset
  filepath: ${_intermediate}/model_labels.json

"{kind}_models":
  type: pickle.PickleDataset
  filepath: ${_intermediate}/{kind}_models.pkl

predictions:
  type: pandas.ParquetDataset
  filepath: ${_intermediate}/predictions.parquet

"{training}_predictions":
  type: pandas.ParquetDataset
  filepath: ${_intermediate}/{training}_predictions.parquet

"{training}_losses":
  type: pandas.ParquetDataset
  filepath: ${_intermediate}/{training}_losses.parquet

"{name}_findings":
  type: json.JSONDataset
  filepath: ${_intermediate}/{name}_findings.json

"{name}_section":
  type: pickle.PickleDataset
  filepath: ${_intermediate}/{name}_section.pkl

# The results. Each dataset stages its files, and the run publishes them together when it ends.
# globals.yml says where.
_results: ${globals:results}/${globals:study}

study:
  type: ccsn_eos_kedro.datasets.workers.StudyDataset
  path: ${_results}
  credentials: ${globals:results_credentials}
  filepath: ${_intermediate}/lineage.json

# What the configuration needs for the results that are not always made. kedro-viz says so.
_needs:
  verdict: &paper with the published figures, which --env paper has
  published_cells: *paper
  class_counts: *paper
  grep_remedies_by_ratio: if the catalogue has both GR and GREP waveforms
  noise_detection: &detection with a detector or network, and detector_noise.detection_injections
  noise_detection_against_distance: *detection
  inference_eos_properties: if the catalog's eos_properties names a file
  inference_detectors: if observed_signals has strain that can be analysed

_table: &table
  type: ccsn_eos_kedro.datasets.exhibits.TableDataset
  needs: ${_needs}
  credentials: ${globals:results_credentials}

_figure: &figure
  type: ccsn_eos_kedro.datasets.exhibits.FigureDataset
  needs: ${_needs}
  formats: ${globals:figures.formats}
  credentials: ${globals:results_credentials}

"table_{number}":
  <<: *table
  path: ${_results}/table_{number}
  filepath: ${_intermediate}/table_{number}.pkl

"{name}_table":
  <<: *table
  path: ${_results}/{name}
  filepath: ${_intermediate}/{name}_table.pkl

"figure_{number}":
  <<: *figure
  path: ${_results}/figure_{number}
  filepath: ${_intermediate}/figure_{number}.pkl

"{name}_figure":
  <<: *figure
  path: ${_results}/{name}
  filepath: ${_intermediate}/{name}_figure.pkl

inference_signal_figure:
  <<: *figure
  type: ccsn_eos_kedro.datasets.exhibits.GalleryDataset
  path: ${_results}/inference_signal
  filepath: ${_intermediate}/inference_signal_figure.pkl

"{name}_page":
  type: ccsn_eos_kedro.datasets.exhibits.ExhibitDataset
  credentials: ${globals:results_credentials}
  path: ${_results}/{name}
  filepath: ${_intermediate}/{name}_page.pkl
