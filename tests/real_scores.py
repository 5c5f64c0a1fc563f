"""The scores of the cases of ``real_trials``, computed from public attributes of each `Answer`."""

import numpy as np

_EOS_VERDICTS = ("identified", "undecided")
_SUPERNOVA_VERDICTS = (*_EOS_VERDICTS, "ambiguous", "no bounce")
#: The phrase that names each fault.
_FAULT_PHRASES = {
    "sign": "opposite sign",
    "clock": "clock",
    "glitch": "glitch",
    "level": "noise level",
    "position": "prefer another",
    "time": "not at the time",
}
_MAX_TIMING_ERROR_S = 5e-4


def score_cases(cases, *, background=False):
    """Analyse each case, and yield a row of its labels and scores."""
    for labels, identifier, event_data, truth in cases:
        answer = identifier.identify_whitened(event_data, background=background)
        yield labels | score_answer(answer, truth)


def score_answer(answer, truth):
    """Return the scores of `answer`. One that does not apply to it is NaN.

    So `right`, `covered` and `timed` are conditional on an EOS, and `bounce_excluded` on a
    supernova verdict.
    """
    verdict, false_alarm = str(answer.verdict), answer.false_alarm
    is_supernova, has_eos = verdict in _SUPERNOVA_VERDICTS, verdict in _EOS_VERDICTS
    eos_scores = dict.fromkeys(("right", "covered", "timed", "timing_error_s"), np.nan)
    if has_eos and truth.eos:
        timing_error_s = answer.bounce_s - truth.bounce_s
        eos_scores = {
            "right": answer.probabilities.idxmax() == truth.eos,
            "covered": truth.eos in answer.set_90,
            "timed": abs(timing_error_s) < _MAX_TIMING_ERROR_S,
            "timing_error_s": timing_error_s,
        }
    return {
        "verdict": verdict,
        "no_signal": verdict == "no signal",
        "found": verdict != "no signal",
        "supernova": is_supernova,
        "eos": has_eos,
        "ambiguous": verdict == "ambiguous",
        "no_bounce": verdict == "no bounce",
        "bounce_excluded": verdict == "no bounce" if is_supernova else np.nan,
        **eos_scores,
        "lost_intact": bool(set(answer.left_out) - set(truth.faulty_sites)),
        "named": _is_fault_named(answer, truth),
        "false_alarm": false_alarm.probability,
        "p_value": false_alarm.probability - truth.rank_jitter / (false_alarm.trials + 1),
        "reason": answer.reason,
        "remarks": " ".join(answer.remarks),
    }


def _is_fault_named(answer, truth):
    """Return whether `answer` names the true fault or, if there is none, names no fault."""
    remarks = " ".join(answer.remarks)
    match truth.fault:
        case "none":
            texts = answer.reason + remarks
            return not answer.left_out and not any(
                _FAULT_PHRASES[fault] in texts for fault in ("level", "position", "time")
            )
        case "level" | "position":
            text = remarks
        case "time":
            text = answer.reason
        case _:
            text = " ".join(answer.left_out.get(site, "") for site in truth.faulty_sites)
    return _FAULT_PHRASES[truth.fault] in text
