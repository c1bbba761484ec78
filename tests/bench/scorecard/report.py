"""The scorecard as Markdown."""

from statistics import median

from tests.bench.scorecard.judge import DETECTORS
from tests.bench.scorecard.kinds import KINDS


def report(trials, patrol):
    def scores(chosen):
        return [[judge(trial, patrol) for trial in chosen] for judge in DETECTORS.values()]

    held_out = [trial for trial in trials if KINDS[trial.kind].held_out]
    known = [trial for trial in trials if trial not in held_out]
    telling = [trial for trial in known if not KINDS[trial.kind].twin]
    groups = (("All", known), ("Without †", telling), ("Held out ‡", held_out))
    totals = [
        [title, name, *_totals(chosen, found)]
        for title, chosen in groups
        if chosen
        for name, found in zip(DETECTORS, scores(chosen), strict=True)
    ]
    healthy, unhealthy = [], []
    for kind in KINDS.values():
        if runs := [trial for trial in trials if trial.kind == kind.name]:
            start = [f"`{kind.name}`" + " †" * bool(kind.twin) + " ‡" * kind.held_out, len(runs)]
            if kind.healthy:
                healthy.append([*start, *map(_harm, scores(runs))])
            else:
                unhealthy.append([*start, kind.limit, *map(_detection, scores(runs))])
    faults = ["False nudges", "False nukes", "Missed stalls", "Time to detect", "Past threshold"]
    twins = [f"`{kind.name}` from `{kind.twin}`" for kind in KINDS.values() if kind.twin]
    return "\n\n".join(
        [
            "Counts are of runs. Times are in patrols, as median (worst), over the stalls found.",
            _table(["Kinds", "Detector", *faults], totals),
            "Healthy kinds: runs with a false nudge / with a false nuke.",
            _table(["Kind", "Runs", *DETECTORS], healthy),
            "Unhealthy kinds: time from the fault to its detection.",
            _table(["Kind", "Runs", "Threshold", *DETECTORS], unhealthy),
            f"† Cannot be told apart from outside: {'; '.join(twins)}.",
            "‡ Written without sight of the rules, and left out of the other totals.",
        ]
    )


def _totals(trials, scores):
    stalls = sum("stuck" in trial.truth or bool(KINDS[trial.kind].needs) for trial in trials)
    past = [score.past_threshold for score in scores if score.past_threshold is not None]
    return [
        f"{sum(score.false_nudge for score in scores)} of {len(scores)}",
        f"{sum(score.false_nuke for score in scores)} of {len(scores)}",
        f"{sum(score.missed for score in scores)} of {stalls}",
        _spread(score.found_after for score in scores) or "-",
        _spread(past) or "-",
    ]


def _harm(scores):
    harm = f"{sum(s.false_nudge for s in scores)} / {sum(s.false_nuke for s in scores)}"
    return f"{harm}, {missed} not passed on" if (missed := sum(s.missed for s in scores)) else harm


def _detection(scores):
    counts = {
        "missed": sum(score.missed for score in scores),
        "late": sum(score.late for score in scores),
        "disturbed while healthy": sum(score.false_nudge or score.false_nuke for score in scores),
    }
    faults = [f"{count} {fault}" for fault, count in counts.items() if count]
    return ", ".join(filter(None, [_spread(score.found_after for score in scores), *faults]))


def _spread(times):
    times = [time for time in times if time is not None]
    return f"{median(times):.1f} ({max(times):.1f})" if times else ""


def _table(heads, rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in [heads, *rows]]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])
