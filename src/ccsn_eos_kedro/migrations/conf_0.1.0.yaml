# The values that release 0.1.0 installed, to tell a user's edits from. Never change them.
{base: {parameters: {study: local, seed: 0, compute: {n_jobs: -1, scheduler: null}, published: null,
      appendix_sweeps: {model: rf, shortest_window_ms: 2, window_step_ms: 1, tukey_alphas: [0, 0.1,
          0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1], rates_khz: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]},
      data_engineering: {eos: null, t_over_w: [0.02, 0.18], min_class_size: 10, window_ms: [-2, 6],
        rate_khz: 10, normalised_window_cycles: [-1.4, 4.2], normalised_points: 81, test_fraction: 0.2,
        validation_fraction: 0.2, example_t_over_w: 0.09}, detector_noise: {noise_curve: A+, snrs: [
          15, 25, 35, 50, 70, 100, 200], jitters_ms: [0, 20], detectors: [{noise_curve: A+, distances_kpc: [
              2, 5, 12, 30, 70, 170]}, {noise_curve: ET, distances_kpc: [8, 20, 50, 120, 300, 700]},
          {noise_curve: CE, distances_kpc: [12, 30, 70, 170, 400, 1000]}], distance_jitter_ms: 20,
        reach_accuracy: 70, test_injections: 2000, band_hz: [20, 2000], tukey_alpha: 0.1, svm: {c: 10,
          segment_ms: 30, copies: 11}, bayes: {neighbours: 6, calibration_injections: 4500}}, evaluation: {
        repeats: 5, models: [cnn, rnn, rf, svm, nb, lr, knn, xgb]}, grep_correction: {models: [rf,
          svm, nb, lr, knn, xgb], curve_models: [svm, knn], average_without: [nb], map: {warp_ms: 0.05,
          gain: 0.05, offset: 0.01, shape_dependence: 0.5, eos_rate: 0.005, neighbours: 6, iterations: 6,
          label_precision: 0.9}, gr_runs_per_eos: [2, 4, 8, 16, 32, 64], checks: {no_distortion: {
            distortion: none, size: 0}, stretch: {distortion: stretch, size: 0.08}, chirp: {distortion: chirp,
            size: 0.08}, delay: {distortion: delay, size: 0.08}, by_eos: {distortion: by_eos, size: 0.08},
          echo: {distortion: echo, size: 0.08}, blur: {distortion: blur, size: 0.08}, saturation: {
            distortion: saturation, size: 0.08}, extra_mode: {distortion: extra_mode, size: 0.08},
          unequal_eos_shares: {distortion: chirp, size: 0.08, unequal: eos_shares}, unequal_rotation: {
            distortion: chirp, size: 0.08, unequal: rotation}}}, grep_transfer: {pca_max_t_over_w: 0.06,
        pca_svm_c: 1}, inference: {jitter_ms: 20, band_hz: [20, 1600], min_snr: 6, false_alarm: 0.05,
        bayes: {neighbours: 6, calibration_injections: 9000}, noise_curve: A+, waveform_snr: 200,
        check_snrs: [25, 50, 100, 200]}, models: {cnn: {label: CNN, estimator: ccsn_eos_kedro.models.networks.CNNClassifier,
          values: {max_epochs: 100, patience: 20, batch_size: 32, learning_rate: 0.001}}, rnn: {label: RNN,
          estimator: ccsn_eos_kedro.models.networks.RNNClassifier, values: {max_epochs: 200, patience: 40,
            batch_size: 32, learning_rate: 0.001}}, rf: {label: RF, estimator: ccsn_eos_kedro.models.forest.ForestClassifier,
          values: {n_estimators: 100, max_depth: null, min_samples_split: 5, min_samples_leaf: 1},
          grid: {n_estimators: [50, 75, 100, 125, 150], max_depth: [null, 10, 15, 20], min_samples_split: [
              2, 5, 10], min_samples_leaf: [1, 2, 4]}}, svm: {label: SVM, estimator: sklearn.svm.SVC,
          values: {C: 10, kernel: poly, gamma: scale, degree: 4}, grid: {C: [0.1, 1, 10], kernel: [
              linear, rbf, poly], gamma: [scale, auto], degree: [2, 3, 4]}, skip: [{kernel: [linear],
              gamma: [auto]}, {kernel: [linear, rbf], degree: [2, 3]}]}, nb: {label: NB, estimator: sklearn.naive_bayes.GaussianNB,
          values: {var_smoothing: 1.0e-09}, grid: {var_smoothing: [1.0e-09, 1.0e-08, 1.0e-07, 1.0e-06,
              1.0e-05]}}, lr: {label: LR, estimator: ccsn_eos_kedro.models.logistic.LogisticClassifier,
          values: {C: 100, penalty: l1, solver: saga, max_iter: 300}, grid: {C: [0.01, 0.1, 1, 10,
              100], penalty: [l1, l2, none], solver: [lbfgs, liblinear, saga], max_iter: [100, 200,
              300]}, skip: [{solver: [lbfgs], penalty: [l1]}, {solver: [liblinear], penalty: [none]},
            {penalty: [none], C: [0.01, 0.1, 1, 10]}]}, knn: {label: k-NN, estimator: sklearn.neighbors.KNeighborsClassifier,
          values: {n_neighbors: 3, weights: distance, metric: euclidean, p: 1}, grid: {n_neighbors: [
              3, 5, 7, 9, 11], weights: [uniform, distance], metric: [euclidean, manhattan, minkowski],
            p: [1, 2]}, skip: [{metric: [minkowski]}, {p: [2]}]}, xgb: {label: XGB, estimator: xgboost.XGBClassifier,
          values: {n_estimators: 100, max_depth: 5, learning_rate: 0.2, subsample: 0.8, colsample_bytree: 0.8,
            gamma: 0, reg_alpha: 0.01, reg_lambda: 0.01, n_jobs: 1}, grid: {n_estimators: [50, 100,
              200], max_depth: [3, 5, 7], learning_rate: [0.01, 0.1, 0.2], subsample: [0.8, 0.9, 1.0],
            colsample_bytree: [0.8, 0.9, 1.0], gamma: [0, 0.1, 0.2], reg_alpha: [0, 0.01, 0.1], reg_lambda: [
              1, 0.1, 0.01]}}}, robustness: {models: [rf, svm, nb, lr, knn, xgb], curve_models: [
          rf, svm, knn], rotation: t_over_w, columns: null, max_values: 10, blocks: 5, rotation_bins: 10,
        sizes_per_eos: [2, 4, 8, 16, 32]}, tuning: {max_cells: 10, folds: 5}}, catalog: {raw_waveforms: {
        type: ccsn_eos_kedro.datasets.SyntheticCatalogueDataset, seed: 0, counts: {GR: {SFHo: 116,
            LS220: 120, HSDD2: 108, GShenFSU2.1: 108}, GREP: {SFHo: 105, LS220: 105, HSDD2: 103, GShenFSU2.1: 99}}},
      radial_profile: {type: ccsn_eos_kedro.datasets.profile.PolytropeDataset, mass_msun: 1.4, radius_km: 30,
        index: 1.5}, workers: {type: ccsn_eos_kedro.datasets.workers.WorkersDataset, path: data/06_models/fits,
        n_jobs: '${globals:compute.n_jobs}', scheduler: '${globals:compute.scheduler}', metadata: {
          kedro-viz: {layer: waveforms}}}, _intermediate: 'data/02_intermediate/${globals:study}',
      _prepared: {type: pickle.PickleDataset, metadata: {kedro-viz: {layer: waveforms}}}, waveforms: {
        type: pickle.PickleDataset, metadata: {kedro-viz: {layer: waveforms}}, filepath: '${_intermediate}/waveforms.pkl'},
      features: {type: pickle.PickleDataset, metadata: {kedro-viz: {layer: waveforms}}, filepath: '${_intermediate}/features.pkl'},
      normalised_features: {type: pickle.PickleDataset, metadata: {kedro-viz: {layer: waveforms}},
        filepath: '${_intermediate}/normalised_features.pkl'}, splits: {type: pickle.PickleDataset,
        metadata: {kedro-viz: {layer: waveforms}}, filepath: '${_intermediate}/splits.pkl'}, source: {
        type: pickle.PickleDataset, metadata: {kedro-viz: {layer: waveforms}}, filepath: '${_intermediate}/source.pkl'},
      provenance: {type: pickle.PickleDataset, metadata: {kedro-viz: {layer: waveforms}}, filepath: '${_intermediate}/provenance.pkl'},
      hyperparameters: {type: json.JSONDataset, filepath: '${_intermediate}/hyperparameters.json',
        metadata: {kedro-viz: {layer: models}}}, '{kind}_models': {type: pickle.PickleDataset, filepath: '${_intermediate}/{kind}_models.pkl',
        metadata: {kedro-viz: {layer: models}}}, '{training}_predictions': {type: pandas.ParquetDataset,
        filepath: '${_intermediate}/{training}_predictions.parquet', metadata: {kedro-viz: {layer: predictions}}},
      '{training}_losses': {type: pandas.ParquetDataset, filepath: '${_intermediate}/{training}_losses.parquet',
        metadata: {kedro-viz: {layer: predictions}}}, _results: 'data/08_reporting/${globals:study}',
      _table: {type: ccsn_eos_kedro.datasets.exhibits.TableDataset, metadata: {kedro-viz: {layer: tables
              and figures}}}, _figure: {type: ccsn_eos_kedro.datasets.exhibits.FigureDataset, metadata: {
          kedro-viz: {layer: tables and figures}}}, 'table_{number}': {type: ccsn_eos_kedro.datasets.exhibits.TableDataset,
        metadata: {kedro-viz: {layer: tables and figures}}, path: '${_results}/table_{number}', filepath: '${_intermediate}/table_{number}.pkl'},
      '{name}_table': {type: ccsn_eos_kedro.datasets.exhibits.TableDataset, metadata: {kedro-viz: {
            layer: tables and figures}}, path: '${_results}/{name}', filepath: '${_intermediate}/{name}_table.pkl'},
      'figure_{number}': {type: ccsn_eos_kedro.datasets.exhibits.FigureDataset, metadata: {kedro-viz: {
            layer: tables and figures}}, path: '${_results}/figure_{number}', filepath: '${_intermediate}/figure_{number}.pkl'},
      '{name}_figure': {type: ccsn_eos_kedro.datasets.exhibits.FigureDataset, metadata: {kedro-viz: {
            layer: tables and figures}}, path: '${_results}/{name}', filepath: '${_intermediate}/{name}_figure.pkl'},
      '{name}_page': {type: ccsn_eos_kedro.datasets.exhibits.ExhibitDataset, path: '${_results}/{name}',
        filepath: '${_intermediate}/{name}_page.pkl', metadata: {kedro-viz: {layer: pages}}}, noise_curves: {
        type: ccsn_eos_kedro.datasets.detector.NoiseCurvesDataset, path: data/01_raw, files: {}},
      observed_signals: {type: ccsn_eos_kedro.datasets.detector.ExampleObservationsDataset, noise_curve: A+,
        distance_kpc: 20, seed: 2024}}}, paper: {parameters: {study: paper, evaluation: {repeats: 100},
      tuning: {max_cells: 1}, published: {class_counts: {GR: {SFHo: 116, LS220: 120, HSDD2: 108, GShenFSU2.1: 108},
          GREP: {SFHo: 105, LS220: 105, HSDD2: 103, GShenFSU2.1: 99}}, accuracies: {GR: {cnn: [97.4,
              2.0], rnn: [97.7, 1.9], rf: [96.8, 2.4], svm: [99.5, 1.0], nb: [48.9, 5.0], lr: [95.8,
              2.1], knn: [93.8, 2.6], xgb: [96.6, 2.3]}, GREP: {cnn: [97.2, 2.0], rnn: [97.7, 1.8],
            rf: [96.2, 1.9], svm: [99.1, 1.0], nb: [56.2, 6.6], lr: [97.4, 2.0], knn: [91.2, 3.7],
            xgb: [95.9, 2.3]}, GREP->GR: {cnn: [37.9, 6.5], rnn: [30.5, 5.5], rf: [35.2, 3.1], svm: [
              29.9, 2.5], nb: [38.8, 4.2], lr: [41.4, 3.1], knn: [33.1, 3.5], xgb: [34.5, 3.1]}, GREP*->GR*: {
            cnn: [62.0, 4.8], rnn: [67.5, 5.2], rf: [43.6, 4.5], svm: [68.0, 4.3], nb: [36.4, 4.7],
            lr: [57.1, 4.8], knn: [57.8, 4.4], xgb: [43.6, 4.6]}, GR*: {cnn: [94.1, 3.2], rnn: [93.9,
              3.5], rf: [90.7, 3.5], svm: [93.3, 2.5], nb: [47.0, 5.3], lr: [89.9, 2.8], knn: [80.8,
              3.7], xgb: [93.2, 3.2]}, GREP*: {cnn: [94.9, 3.3], rnn: [91.2, 3.9], rf: [88.8, 4.0],
            svm: [93.0, 2.8], nb: [47.0, 5.7], lr: [92.4, 2.7], knn: [78.7, 3.9], xgb: [90.5, 3.2]}},
        claims: {All models but NB are above 90%: [{statistic: Each one's accuracy on GR, of: {scenario: [
                  GR], model: [cnn, rnn, rf, svm, lr, knn, xgb]}, within: [90, 100]}, {statistic: NB's
                accuracy on GR, of: {scenario: [GR], model: [nb]}, within: [0, 90]}], SVM is best: [
            {statistic: 'Each other model minus SVM, on GR', of: {scenario: [GR], model: [cnn, rnn,
                  rf, nb, lr, knn, xgb]}, minus: {scenario: [GR], model: [svm]}, within: [-100, 0]}],
          GREP→GR is near 35%: [{statistic: The models' mean accuracy, of: {scenario: [GREP->GR],
                model: [cnn, rnn, rf, svm, nb, lr, knn, xgb]}, average: true, within: [30, 40]}],
          'Time normalisation helps, but stays under 70%': [{statistic: The models' mean gain over
                GREP→GR, of: {scenario: [GREP*->GR*], model: [cnn, rnn, rf, svm, nb, lr, knn, xgb]},
              minus: {scenario: [GREP->GR], model: [cnn, rnn, rf, svm, nb, lr, knn, xgb]}, average: true,
              within: [5, 100]}, {statistic: Each model's accuracy, of: {scenario: [GREP*->GR*], model: [
                  cnn, rnn, rf, svm, nb, lr, knn, xgb]}, within: [0, 70]}], Time normalisation costs about 6 points: [
            {statistic: The mean drop from Table 4 to Table 5, of: {scenario: [GR, GREP], model: [
                  cnn, rnn, rf, svm, nb, lr, knn, xgb]}, minus: {scenario: [GR*, GREP*], model: [
                  cnn, rnn, rf, svm, nb, lr, knn, xgb]}, average: true, within: [4, 8]}], The taper does not matter: [
            {statistic: RF with each taper minus none, of: {model: [rf], alpha: [0.1, 0.2, 0.3, 0.4,
                  0.5, 0.6, 0.7, 0.8, 0.9, 1]}, minus: {model: [rf], alpha: [0]}, within: [-1.5, 1.5]}],
          Accuracy is flat above 6 kHz: [{statistic: RF at each of 6 to 9 kHz minus 10 kHz, of: {
                model: [rf], rate_khz: [6, 7, 8, 9]}, minus: {model: [rf], rate_khz: [10]}, within: [
                -1.5, 1.5]}], 1 to 3 ms is the best short window: [{statistic: RF in each other 2
                ms window minus 1 to 3 ms, of: {model: [rf], length_ms: [2], start_ms: [-2, -1, 0,
                  2, 3, 4]}, minus: {model: [rf], length_ms: [2], start_ms: [1]}, within: [-100, 0]}]}}},
    catalog: {raw_waveforms: {type: ccsn_eos_kedro.datasets.WaveformTableDataset, filepath: data/01_raw/GR_vs_GREP.csv,
        doi: 10.5281/zenodo.13774509, eos_names: {0: SFHo, 1: LS220, 2: HSDD2, 3: GShenFSU2.1}}}}}
