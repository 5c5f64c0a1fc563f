"""Model selection: one posterior over what an event's data hold, and its verdict.

`partition` computes the log evidences of the data, for each of the instrument `states`.
`hypotheses` combines them with the `priors`, and `verdicts` sums over their `posterior`.
`comparison` runs these steps and the vetoes, for answers, checks, upper limits and forecasts alike.
`significance` ranks the result among off-source trials.
"""
