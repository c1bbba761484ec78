"""A metric that varies from run to run."""

import json
import random
from itertools import combinations, cycle

import pytest

from refinery._loop.measure.metrics import Measurement
from refinery._loop.measure.noise import compare, measure_baseline, without_noise
from refinery._loop.measure.rank_tests import chance_in_pairs, chance_in_pool
from refinery._loop.measure.test_output import Tally
from tests.refinery.loop.scripted import ms
from tests.refinery.loop.simulation import COARSE, NOISES, simulate
from tests.support.cli import gt
from tests.support.repos import git

NORMAL = next(iter(NOISES.values()))


def runs_of(*values, name="ms"):
    series = cycle(values)
    return lambda: Measurement({name: next(series)})


def noisy_run(tmp):
    """A command that logs the true value, and prints it with 5% of seeded noise."""
    dice = random.Random(3)
    (tmp / "noise").write_text("".join(f"{dice.gauss(1000, 50):.0f}\n" for _ in range(400)))
    factor = f'$(sed -n "$(($(wc -l < {tmp}/runs)))p" {tmp}/noise)'
    return f'cat src/ms >> {tmp}/runs; echo "took $(($(cat src/ms) * {factor}))e-3 ms"'


@pytest.mark.slow
@pytest.mark.parametrize("usual", [100, COARSE])
def test_an_unchanged_program_is_seldom_kept_and_a_true_gain_nearly_always(usual):
    assert simulate(NORMAL, 0, 500, usual=usual).kept <= 0.02
    assert simulate(NORMAL, 0.15, 500, usual=usual).kept >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("noise", "found"), list(zip(list(NOISES)[1:], (0.9, 0.9, 0.45), strict=True))
)
def test_a_busy_machine_may_hide_a_gain_but_does_not_pass_for_one(noise, found):
    assert simulate(NOISES[noise], 0, 300).kept <= 0.02
    assert simulate(NOISES[noise], 0.15, 300).kept >= found


def test_the_chance_is_the_share_of_all_divisions_that_are_as_uneven():
    pooled = [1, 2, 2, 3, 3, 3, 4, 5, 5]

    def wins(chosen):
        rest = [value for n, value in enumerate(pooled) if n not in chosen]
        return sum((pooled[n] > other) - (pooled[n] < other) for n in chosen for other in rest)

    divisions = [wins(each) for each in combinations(range(9), 4)]
    expected = sum(each <= wins((0, 1, 3, 6)) for each in divisions) / len(divisions)
    assert chance_in_pool([2, 3, 3, 5, 5], [1, 2, 3, 4]) == pytest.approx(expected)
    assert chance_in_pool([7] * 6, [7] * 6) == 1


def test_the_chance_of_pairs_is_that_of_the_printed_tables():
    pairs = [(100 + n, 100) for n in range(1, 11)]
    assert chance_in_pairs(pairs) == 1 / 1024
    # With the ranks 3 and 5 against it, 25 of the 1,024 choices of signs are as one-sided.
    swapped = [pair[::-1] if n in (3, 5) else pair for n, pair in enumerate(pairs, 1)]
    assert chance_in_pairs(swapped) == 25 / 1024
    assert chance_in_pairs([(0, 0)] * 10) == 1


def test_a_gain_shows_through_a_load_that_comes_and_goes():
    loads = (100, 300, 150, 400, 120)
    found = compare(runs_of(*loads), runs_of(*(0.85 * n for n in loads)), ["ms"], lambda _: True)
    assert found.alike == ()


@pytest.mark.parametrize(
    ("values", "declared", "runs", "noisy"),
    [((5,), None, 1, []), ((6, 4), None, 4, ["ms"]), ((5,), True, 4, ["ms"]), ((6,), False, 0, [])],
)
def test_how_often_the_baseline_is_repeated(values, declared, runs, noisy):
    made, run = [], runs_of(*values)
    usual, found = measure_baseline(
        Measurement({"ms": 5}), lambda: made.append(run()) or made[-1], {"ms": declared}
    )
    assert (usual.values, len(made), found) == ({"ms": 5}, runs, noisy)


def test_a_machine_that_has_become_quicker_is_no_gain():
    found = compare(runs_of(50, 52, 51), runs_of(51, 50, 52), ["ms"], lambda _: True)
    before, now = without_noise(found, Measurement({"ms": 100}), ["ms"])
    assert before.values == now.values == {"ms": 100}


def test_one_bad_run_of_the_candidate_ends_the_comparison():
    found = compare(runs_of(100), runs_of(50, 51, -1), ["ms"], lambda run: run.values["ms"] > 0)
    assert found == Measurement({"ms": -1})


def test_a_flaky_test_that_happens_to_pass_is_not_one_more_that_passes():
    def flaky(*passes):
        series = cycle(passes)
        return lambda: Measurement(
            {"test_pass_rate": (passed := next(series)) / 4}, tests=Tally(passed, 4 - passed)
        )

    previous, noisy = flaky(2)(), ["test_pass_rate"]
    found = compare(flaky(2, 3, 2), flaky(3, 3, 2), noisy, lambda _: True)
    assert without_noise(found, previous, noisy)[1].tests == previous.tests


@pytest.mark.slow
def test_a_changed_comment_is_never_kept_and_a_gain_is_reported_with_its_spread(project, tmp):
    steps = {n: f"echo '# {n}' > src/parser.py" for n in range(1, 6)} | {6: ms(85)}
    result = project.run(steps, run=noisy_run(tmp))
    assert project.counts == (1, 0, 5)
    assert "ms varies: " in project.said
    assert project.said.count("within the noise") == 5
    spread = result["spread"]["ms"]
    assert spread["low"] < result["metrics"]["ms"][-1] < spread["high"] < 100
    last_runs = (tmp / "runs").read_text().split()[-2 * spread["runs"] :]
    assert last_runs[:6] == ["100", "85", "85", "100", "100", "85"]
    assert f"in {spread['runs']} runs)" in gt("loop", "status", cwd=project.path).out
    assert "beyond the noise" in git(project.path, "log", "-1", "loop/fast")


@pytest.mark.slow
def test_one_lucky_run_does_not_meet_the_exit(project, tmp):
    run = f"sh bench.sh; test -f {tmp}/ran || echo took 1 ms; touch {tmp}/ran"
    result = project.run({1: ms(40)}, run=run)
    assert (result["result"], result["metrics"]) == ("exit_met", {"ms": [100, 40]})


@pytest.mark.slow
def test_a_steady_metric_costs_one_extra_run(project, tmp):
    project.run({1: ms(80), 2: ms(40)}, run=f"cat src/ms >> {tmp}/runs; sh bench.sh")
    assert (tmp / "runs").read_text().split() == ["100", "100", "80", "40"]


@pytest.mark.slow
def test_a_metric_that_the_baseline_lacks_is_found_to_be_noisy_later(project, tmp):
    run = f"test ! -f src/mended || {{ {noisy_run(tmp)}; }}"
    project.run({1: "touch src/mended", 2: "echo '# 2' > src/parser.py"}, run=run, rounds=2)
    project.answer("keep")
    assert (project.counts, "within the noise" in project.said) == ((1, 0, 1), True)


@pytest.mark.slow
def test_a_timing_with_few_digits_that_repeats_by_chance_does_not_pass_for_steady(project, tmp):
    (tmp / "times").write_text("0.12\n0.12\n" + "0.11\n0.12\n0.13\n" * 20)
    run = f'echo >> {tmp}/runs; echo "took $(sed -n $(($(wc -l < {tmp}/runs)))p {tmp}/times) ms"'
    project.run({1: "echo '# 1' > src/parser.py"}, run=run, rounds=1, exit=None)
    assert (project.counts, "within the noise" in project.said) == ((0, 0, 1), True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("metric", "runs"),
    [({"name": "ms"}, 10), ({"name": "ms", "noisy": False}, 3), ({"name": "errors"}, 4)],
)
def test_a_small_step_that_is_steady_is_kept_and_only_a_timing_is_doubted_once(
    project, tmp, metric, runs
):
    evaluate = {"metrics": [metric | {"pattern": r"(\d+)\s"}]}
    run = f"echo >> {tmp}/runs; sh bench.sh"
    project.run({1: ms(99), 2: ms(98)}, run=run, rounds=2, evaluate=evaluate, judge=None, exit=None)
    assert (project.counts, (tmp / "runs").read_text().count("\n")) == ((2, 0, 0), runs)


@pytest.mark.slow
def test_a_loop_that_was_stored_with_single_runs_is_found_to_be_noisy(project, tmp):
    steps = {n: f"echo '# {n}' > src/parser.py" for n in range(2, 5)}
    project.run(steps | {1: ms(200)}, run=noisy_run(tmp), rounds=1, judge=None, exit=None)
    path = project.path / ".git/gt/loops/fast/state.json"
    stored = json.loads(path.read_text())
    path.write_text(json.dumps({key: stored[key] for key in stored.keys() - {"noisy", "repeated"}}))
    project.loop("resume", "--iterations", "3")
    assert (project.counts, project.said.count("within the noise")) == ((0, 1, 3), 3)


@pytest.mark.slow
def test_a_metric_that_appears_beside_a_noisy_one_is_found_to_be_noisy_too(project, tmp):
    run = f'{noisy_run(tmp)}; test ! -f src/mended || echo "used $(wc -l < {tmp}/runs) kb"'
    metrics = [{"name": "ms", "pattern": r"took (\S+)"}, {"name": "kb", "pattern": r"used +(\d+)"}]
    steps = {1: f"touch src/mended; {ms(60)}", 2: "echo '# 2' > src/parser.py"}
    judge = {"keep": "ms < previous.ms or kb > previous.kb"}
    project.run(steps, run=run, rounds=2, evaluate={"metrics": metrics}, judge=judge)
    assert project.counts == (1, 0, 1)
