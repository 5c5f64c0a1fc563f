# The file that `train` writes and `predict` reads.
classifiers:
  type: ccsn_eos_kedro.datasets.classifiers.ClassifiersDataset
  filepath: data/06_models/classifiers/${globals:study}.zip
