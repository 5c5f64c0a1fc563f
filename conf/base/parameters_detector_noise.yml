detector_noise:
  # One detector against SNR. The noise is A+, aLIGO, Virgo, KAGRA, ET, CE, or a name from the
  # catalog's noise_curves or noise_strain.
  noise_curve: A+
  snrs: [15, 25, 35, 50, 70, 100, 200]
  jitters_ms: [0, 20]           # the spans within which the bounce time is unknown

  # One detector against distance, at the best orientation and at random ones. [] leaves this out.
  detectors:
    - {noise_curve: A+, distances_kpc: [4, 15, 50, 170]}
    - {noise_curve: ET, distances_kpc: [20, 70, 220, 700]}
    - {noise_curve: CE, distances_kpc: [30, 100, 300, 1000]}

  # Networks at random orientations. `anywhere` also runs with the position unknown. A name may be
  # one from noise_strain, and `curves: {H1: ..., L1: ...}` replaces the design curves.
  networks:
    - {name: HLV, distances_kpc: [4, 8, 16, 32, 64], snrs: [25, 50, 100], anywhere: true}
    - {name: HL, distances_kpc: [8, 16, 32, 64]}
    - {name: HLVK, distances_kpc: [8, 16, 32, 64]}
    - {name: ET+CE, distances_kpc: [60, 120, 240, 480]}
  source_dec_deg: null          # a declination to follow over a day; null is the whole sky

  distance_jitter_ms: 20        # for the distances and the networks
  reach_accuracy: 70            # per cent
  detection_injections: 24      # of each signal in each detector or network; 0 leaves detection out

  hold_out: null                # a column whose values are held out in turn; null splits at random
  test_injections: 900          # at least, for each SNR or distance, over all splits
  band_hz: [20, 1600]
  cut_to_window: false          # true injects only the tapered window, as the published studies do
  tukey_alpha: 0.1              # of that taper
  svm: {c: 10, segment_ms: 30, copies: 11}   # those of Akhmetali et al. 2026
  boosted_trees: 150
  bayes: {neighbours: 6, calibration_injections: 2000}
