# The classifiers. The first eight, with their values and grids, are those of Abylkairov et al. 2024,
# Tables 1-3. docs/models.md shows how to add your own, and steps of preprocessing.
#
#   values  the hyperparameters, and the first cell that tuning tries
#   grid    what tuning may try in their place
#   skip    cells that are invalid or repeat another: those that match every list of a rule

models:
  cnn:
    label: CNN
    full_name: convolutional neural network
    estimator: ccsn_eos_kedro.models.networks.CNNClassifier
    values: {max_epochs: 100, patience: 20, batch_size: 32, learning_rate: 0.001}

  rnn:
    label: RNN
    full_name: recurrent neural network
    estimator: ccsn_eos_kedro.models.networks.RNNClassifier
    values: {max_epochs: 200, patience: 40, batch_size: 32, learning_rate: 0.001}

  rf:
    label: RF
    full_name: random forest
    estimator: sklearn.ensemble.RandomForestClassifier
    values: {n_estimators: 100, max_depth: null, min_samples_split: 5, min_samples_leaf: 1}
    grid:
      n_estimators: [50, 75, 100, 125, 150]
      max_depth: [null, 10, 15, 20]
      min_samples_split: [2, 5, 10]
      min_samples_leaf: [1, 2, 4]

  svm:
    label: SVM
    full_name: support vector machine
    estimator: sklearn.svm.SVC
    values: {C: 10, kernel: poly, gamma: scale, degree: 4}
    grid:
      C: [0.1, 1, 10]
      kernel: [linear, rbf, poly]
      gamma: [scale, auto]
      degree: [2, 3, 4]
    skip:
      - {kernel: [linear], gamma: [auto]}
      - {kernel: [linear, rbf], degree: [2, 3]}

  nb:
    label: NB
    full_name: naive Bayes
    estimator: sklearn.naive_bayes.GaussianNB
    values: {var_smoothing: 1.0e-9}
    grid:
      var_smoothing: [1.0e-9, 1.0e-8, 1.0e-7, 1.0e-6, 1.0e-5]

  lr:
    label: LR
    full_name: logistic regression
    estimator: ccsn_eos_kedro.models.logistic.LogisticClassifier
    values: {C: 100, penalty: l1, solver: saga, max_iter: 300}
    grid:
      C: [0.01, 0.1, 1, 10, 100]
      penalty: [l1, l2, none]
      solver: [lbfgs, liblinear, saga]
      max_iter: [100, 200, 300]
    skip:
      - {solver: [lbfgs], penalty: [l1]}
      - {solver: [liblinear], penalty: [none]}
      - {penalty: [none], C: [0.01, 0.1, 1, 10]}

  knn:
    label: k-NN
    full_name: k-nearest neighbours
    estimator: sklearn.neighbors.KNeighborsClassifier
    values: {n_neighbors: 3, weights: distance, metric: euclidean, p: 1}
    grid:
      n_neighbors: [3, 5, 7, 9, 11]
      weights: [uniform, distance]
      metric: [euclidean, manhattan, minkowski]
      p: [1, 2]
    skip:   # p acts only on minkowski, and makes it one of the other two
      - {metric: [minkowski]}
      - {p: [2]}

  xgb:
    label: XGB
    full_name: extreme gradient boosting
    estimator: xgboost.XGBClassifier
    values:
      n_estimators: 100
      max_depth: 5
      learning_rate: 0.2
      subsample: 0.8
      colsample_bytree: 0.8
      gamma: 0
      reg_alpha: 0.01
      reg_lambda: 0.01
      n_jobs: 1   # fits run in parallel, one on each core
    grid:
      n_estimators: [50, 100, 200]
      max_depth: [3, 5, 7]
      learning_rate: [0.01, 0.1, 0.2]
      subsample: [0.8, 0.9, 1.0]
      colsample_bytree: [0.8, 0.9, 1.0]
      gamma: [0, 0.1, 0.2]
      reg_alpha: [0, 0.01, 0.1]
      reg_lambda: [1, 0.1, 0.01]

  local_lda:   # no grid: each fit optimises the weights of its widths and ridges
    label: Local LDA
    full_name: local linear discriminant analysis
    ours: true
    estimator: ccsn_eos_kedro.models.local_lda.LocalLDA
    values:
      widths: [0.08, 0.25]
      ridges: [1.0e-5, 3.0e-4]
      global_share: 0.003
      components: 24
      neighbours: 64
      tuning_rows: 200
