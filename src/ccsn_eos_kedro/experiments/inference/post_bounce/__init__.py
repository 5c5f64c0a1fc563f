"""The physics of a supernova that has no EOS: its strength, its frequency and a limit on a bounce.

`response` infers how the network received the emission, and `posterior` draws its noise-free
spectrogram. `estimates` reduces those draws to numbers. `bounce_limits` bounds a hidden bounce,
and `estimation` adds both to an answer.
"""
