# Real waveforms of two EOS: `kedro run --env dimmelmeier`.

study: dimmelmeier
