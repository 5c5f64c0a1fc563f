# Real waveforms of 18 EOS: `kedro run --env richers`.

study: richers
