# What Abylkairov et al. 2024 report (Mach. Learn.: Sci. Technol. 5, 045077; arXiv:2409.14508).

published:
  class_counts:
    GR: {SFHo: 116, LS220: 120, HSDD2: 108, GShenFSU2.1: 108}
    GREP: {SFHo: 105, LS220: 105, HSDD2: 103, GShenFSU2.1: 99}

  accuracies:   # Tables 4 and 5, as [mean, standard deviation] in per cent
    GR:
      {cnn: [97.4, 2.0], rnn: [97.7, 1.9], rf: [96.8, 2.4], svm: [99.5, 1.0],
       nb: [48.9, 5.0], lr: [95.8, 2.1], knn: [93.8, 2.6], xgb: [96.6, 2.3]}
    GREP:
      {cnn: [97.2, 2.0], rnn: [97.7, 1.8], rf: [96.2, 1.9], svm: [99.1, 1.0],
       nb: [56.2, 6.6], lr: [97.4, 2.0], knn: [91.2, 3.7], xgb: [95.9, 2.3]}
    GREP->GR:
      {cnn: [37.9, 6.5], rnn: [30.5, 5.5], rf: [35.2, 3.1], svm: [29.9, 2.5],
       nb: [38.8, 4.2], lr: [41.4, 3.1], knn: [33.1, 3.5], xgb: [34.5, 3.1]}
    GREP*->GR*:
      {cnn: [62.0, 4.8], rnn: [67.5, 5.2], rf: [43.6, 4.5], svm: [68.0, 4.3],
       nb: [36.4, 4.7], lr: [57.1, 4.8], knn: [57.8, 4.4], xgb: [43.6, 4.6]}
    GR*:
      {cnn: [94.1, 3.2], rnn: [93.9, 3.5], rf: [90.7, 3.5], svm: [93.3, 2.5],
       nb: [47.0, 5.3], lr: [89.9, 2.8], knn: [80.8, 3.7], xgb: [93.2, 3.2]}
    GREP*:
      {cnn: [94.9, 3.3], rnn: [91.2, 3.9], rf: [88.8, 4.0], svm: [93.0, 2.8],
       nb: [47.0, 5.7], lr: [92.4, 2.7], knn: [78.7, 3.9], xgb: [90.5, 3.2]}

  # The claims are the paper's; the statistics and their ranges are this project's reading of them.
  #   of       the scores to look at; each model or point must pass, unless `average` is set
  #   minus    scores whose mean is subtracted, split by split
  #   within   the range, in per cent or points, that the 95% interval must lie in
  claims:
    All models but NB are above 90%:
      - statistic: Each one's accuracy on GR
        of: {scenario: [GR], model: [cnn, rnn, rf, svm, lr, knn, xgb]}
        within: [90, 100]
      - statistic: NB's accuracy on GR
        of: {scenario: [GR], model: [nb]}
        within: [0, 90]

    SVM is best:
      - statistic: Each other model minus SVM, on GR
        of: {scenario: [GR], model: [cnn, rnn, rf, nb, lr, knn, xgb]}
        minus: {scenario: [GR], model: [svm]}
        within: [-100, 0]

    GREP→GR is near 35%:
      - statistic: The models' mean accuracy
        of: {scenario: [GREP->GR], model: &eight [cnn, rnn, rf, svm, nb, lr, knn, xgb]}
        average: true
        within: [30, 40]

    Time normalisation helps, but stays under 70%:
      - statistic: The models' mean gain over GREP→GR
        of: {scenario: [GREP*->GR*], model: *eight}
        minus: {scenario: [GREP->GR], model: *eight}
        average: true
        within: [5, 100]
      - statistic: Each model's accuracy
        of: {scenario: [GREP*->GR*], model: *eight}
        within: [0, 70]

    Time normalisation costs about 6 points:
      - statistic: The mean drop from Table 4 to Table 5
        of: {scenario: [GR, GREP], model: *eight}
        minus: {scenario: [GR*, GREP*], model: *eight}
        average: true
        within: [4, 8]

    The taper does not matter:
      - statistic: RF with each taper minus none
        of: {model: [rf], alpha: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]}
        minus: {model: [rf], alpha: [0]}
        within: [-1.5, 1.5]

    Accuracy is flat above 6 kHz:
      - statistic: RF at each of 6 to 9 kHz minus 10 kHz
        of: {model: [rf], rate_khz: [6, 7, 8, 9]}
        minus: {model: [rf], rate_khz: [10]}
        within: [-1.5, 1.5]

    1 to 3 ms is the best short window:
      - statistic: RF in each other 2 ms window minus 1 to 3 ms
        of: {model: [rf], length_ms: [2], start_ms: [-2, -1, 0, 2, 3, 4]}
        minus: {model: [rf], length_ms: [2], start_ms: [1]}
        within: [-100, 0]
