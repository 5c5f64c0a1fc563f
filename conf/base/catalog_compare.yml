# The studies that `compare.studies` can name. They are only read.
stored_studies:
  type: ccsn_eos_kedro.datasets.studies.StudyStoreDataset
  path: ${globals:results}
  credentials: ${globals:results_credentials}

# `compare` publishes here instead of in `study`, so it never outdates a study's results.
# No study's name can start with an underscore.
comparison_study:
  type: ccsn_eos_kedro.datasets.studies.ComparisonDataset
  path: ${globals:results}/_comparison
  credentials: ${globals:results_credentials}
  filepath: data/02_intermediate/_comparison/lineage.json

comparison_table: &table
  type: ccsn_eos_kedro.datasets.exhibits.TableDataset
  path: ${globals:results}/_comparison/comparison
  credentials: ${globals:results_credentials}
  filepath: data/02_intermediate/_comparison/comparison_table.pkl

study_differences_table:
  <<: *table
  path: ${globals:results}/_comparison/study_differences
  filepath: data/02_intermediate/_comparison/study_differences_table.pkl

comparison_figure:
  <<: *table
  type: ccsn_eos_kedro.datasets.exhibits.FigureDataset
  formats: ${globals:figures.formats}
  filepath: data/02_intermediate/_comparison/comparison_figure.pkl

comparison_page:
  <<: *table
  type: ccsn_eos_kedro.datasets.exhibits.ExhibitDataset
  filepath: data/02_intermediate/_comparison/comparison_page.pkl
