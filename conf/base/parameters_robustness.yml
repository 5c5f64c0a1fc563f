robustness:
  models: [svm, knn, local_lda, rf, nb, lr, xgb]   # any of `models`; null takes evaluation.models
  curve_models: 4               # against training size: names, or how many of the first above

  rotation: t_over_w            # the catalogue's column that measures rotation
  columns: null                 # others to hold out; null takes those of the source with few values
  max_values: 10                # a column with more values is held out in blocks
  blocks: 5                     # five blocks train on as many waveforms as a 64:16:20 split

  rotation_bins: 10
  sizes_per_eos: [2, 4, 8, 16, 32]
  clock_errors: [-0.08, -0.04, -0.02, 0.02, 0.04, 0.08]   # of the test waveforms, besides 0
