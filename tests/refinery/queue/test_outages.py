"""The queue, when the verifier's comparator gives no answer."""

import json
import time

import pytest

from gastown._core.settings.schema import Settings
from gastown._core.store.session import writing
from gastown._core.store.tables.queue import MergeRequest
from polecat._agents.outages import Kind, Outage
from refinery._queue.outages import next_try
from tests.support.cli import gt
from tests.support.town import COMMIT
from tests.support.waiting import until

HOUR = 3600
LIMIT = "API Error: 429. Your usage limit resets in 2 hours"
UNPAID = "Credit balance is too low"
FINDING = {"check": "scope", "description": "It is extra.", "turn": 1, "quote": "the task"}


class Model:
    """A comparator that fails with the words in a file, or else gives the reply in another."""

    def __init__(self, line, folder):
        self.line, self.folder = line, folder
        script = (
            f"cd {folder}; q=$(cat); echo >> calls; case $q in *b/lucky*) ;; *)"
            " [ -s error ] && cat error >&2 && exit 1;; esac; cat reply"
        )
        line.set(refinery__verify="required", verify__comparator_command=script)
        self.answers()

    def fails(self, words):
        (self.folder / "error").write_text(words)

    def answers(self, *findings):
        self.fails("")
        reply = {"findings": findings, "tokens": {"input": 900, "output": 100}}
        (self.folder / "reply").write_text(json.dumps(reply))

    @property
    def calls(self):
        return len((self.folder / "calls").read_text())

    def time_passes(self, seconds):
        with writing(self.line.town) as db:
            for request in self.line.t.rows(MergeRequest):
                if request.retry_at:
                    row = db.need(MergeRequest, request.id)
                    row.retry_at -= seconds
                    row.outage_since -= seconds


@pytest.fixture
def model(line, tmp):
    return Model(line, tmp)


def tries(outage, **settings):
    """The times at which a comparator that never recovers is asked again."""
    times, chosen = [0], Settings.model_validate(settings)
    while (then := next_try(outage, 0, times[-1], chosen)) is not None:
        times.append(then)
    return times[1:]


def test_the_pauses_grow_and_the_last_try_is_at_the_ceiling():
    passing = Outage(Kind.PASSING, "529")
    assert tries(passing, witness={"limit_ceiling": "15m"}) == [15, 30, 60, 120, 240, 480, 780, 900]
    assert tries(Outage(Kind.LIMIT, "", 2 * HOUR))[:2] == [2 * HOUR, 2 * HOUR + 300]
    assert tries(Outage(Kind.LIMIT, "", 100 * HOUR)) == [6 * HOUR]
    assert not tries(Outage(Kind.LASTING, UNPAID))
    assert not tries(passing, refinery={"verify": "optional"})


@pytest.mark.slow
def test_at_a_usage_limit_requests_wait_for_the_reset_and_then_land_verified(line, model):
    model.fails(LIMIT)
    ids = [line.request({name: "x = 1\n"}) for name in "ab"]

    assert line.advance() == pytest.approx(2 * HOUR, abs=300)
    line.restart()
    line.advance()

    assert line.statuses(*ids) == ["queued", "queued"] and model.calls == 2
    assert LIMIT in gt("mq", "list", "--json").json[0]["reason"]
    assert line[ids[0]].retry_at == pytest.approx(time.time() + 2 * HOUR, abs=300)
    assert [LIMIT in alert.subject for alert in line.open_alerts()] == [True]

    gt("mq", "retry", ids[0])
    gt("mq", "retry", ids[1])
    line.advance()
    assert line.statuses(*ids) == ["queued", "queued"] and model.calls == 4

    model.answers()
    model.time_passes(2 * HOUR + 1)
    line.advance()
    assert line.files == {"a", "b"} and len(line.runs) == 1
    assert not any("unverified" in line.task(mr).reason for mr in ids)
    assert len(line.t.alerts()) == 1 and not line.open_alerts()
    assert [line.task(mr).attempts for mr in ids] == [1, 1]


@pytest.mark.slow
def test_a_finding_after_the_wait_still_sends_the_request_back(line, model):
    line.set(verify__type_check_command="test -e a -o -e b")
    model.fails("529 Overloaded")
    good, bad = (line.request({name: "x = 1\n"}) for name in "ab")
    line.advance()
    line.restart()

    model.answers(FINDING | {"evidence": [{"changed": "b"}]})
    model.time_passes(60)
    line.advance()

    assert line.statuses(good, bad) == ["merged", "failed"] and line.files == {"a"}
    assert line.runs[-1] == (line.tip, 0)


@pytest.mark.slow
def test_a_request_that_was_verified_does_not_wait_for_the_rest_of_its_batch(line, model):
    model.fails(LIMIT)
    waits, lands = (line.request({name: "x = 1\n"}) for name in ("a", "lucky"))
    line.advance()
    assert line.statuses(waits, lands) == ["queued", "merged"] and line.files == {"lucky"}

    model.answers()
    model.time_passes(3 * HOUR)
    line.advance()
    assert line.files == {"a", "lucky"} and line.runs[-1] == (line.tip, 0)


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "status"), [("required", "merged"), ("strict", "held")])
def test_an_outage_that_outlasts_the_ceiling_is_a_lasting_failure(line, model, mode, status):
    line.set(refinery__verify=mode)
    model.fails("529 Overloaded")
    mr = line.request({"a": ""})
    line.advance()

    model.time_passes(6 * HOUR)
    line.advance()

    shown = gt("mq", "status", mr, "--json").json
    assert (shown["status"], shown["marks"]) == (status, ["unverified"])
    assert len([alert for alert in line.open_alerts() if "for 6h: 529 Over" in alert.text]) == 1


@pytest.mark.slow
def test_the_wait_ends_with_an_override_or_another_comparator(line, model):
    model.fails(LIMIT)
    first, second = (line.request({name: ""}) for name in "ab")
    line.advance()

    gt("mq", "approve", first, "--override")
    line.advance()
    assert line.statuses(first, second) == ["merged", "queued"]
    assert "unverified" in line.task(first).reason

    line.set(verify__comparator_command="""echo '{"findings": []}'""")
    line.advance()
    assert line[second].status == "merged" and "unverified" not in line.task(second).reason


@pytest.mark.slow
def test_a_lasting_failure_raises_one_alert_whose_command_settles_it(line, model):
    model.fails(UNPAID)
    ids = [line.request({name: ""}) for name in "ab"]
    line.advance()
    ids.append(line.request({"c": ""}))
    line.advance()

    assert all("unverified" in line.task(mr).reason for mr in ids) and len(line.files) == 3
    (alert,) = line.t.alerts()
    assert UNPAID in alert.subject and UNPAID in gt("mq", "status", ids[0]).out
    assert not list((line.town.state / "verified").glob("*"))

    with writing(line.town) as db:
        db.raw.execute("UPDATE polecat SET base = ?", (line.start,))
    gt(*alert.command.split()[1:])
    assert line.open_alerts()
    model.answers()
    gt(*alert.command.split()[1:])
    assert not line.open_alerts()


@pytest.mark.slow
def test_the_open_alert_gives_the_latest_cause(line, model):
    line.set(refinery__verify="optional")
    for name, words in (("a", "529 Overloaded"), ("b", UNPAID)):
        model.fails(words)
        latest = line.request({name: ""})
        line.advance()

    (alert,) = line.t.alerts()
    assert UNPAID in alert.subject and f"{latest}: {UNPAID}.\n" in alert.text


@pytest.mark.slow
def test_strict_holds_what_cannot_be_verified_until_a_retry_or_an_approval(line, model):
    line.set(refinery__verify="strict")
    model.fails(UNPAID)
    retried, no_turns = line.request({"a": ""}), line.request({"b": ""}, author="agent")
    line.advance()
    assert line.statuses(retried, no_turns) == ["held", "held"] and not line.files
    assert "no turns" in line[no_turns].reason and UNPAID in gt("mq", "status", retried).out

    model.answers()
    gt("mq", "retry", retried)
    gt("mq", "approve", no_turns)
    line.advance()

    assert line.files == {"a", "b"} and not line.open_alerts()
    assert ["unverified" in line.task(mr).reason for mr in (retried, no_turns)] == [False, True]


@pytest.mark.slow
def test_an_agent_cli_that_is_not_installed_is_a_lasting_failure(line):
    line.set(refinery__verify="required")
    mr = line.request({"a": ""}, agent="codex")
    line.advance()
    assert line[mr].status == "merged" and "not installed" in line.open_alerts()[0].subject


@pytest.mark.slow
def test_a_pass_with_a_discarded_finding_says_so_in_the_requests_status(line, model):
    model.answers(FINDING | {"evidence": [{"changed": "nowhere"}]})
    mr = line.request({"a": ""})
    line.advance()
    shown = gt("mq", "status", mr).out
    assert "PASS, but 1 finding discarded" in shown and "nowhere did not change" in shown


@pytest.mark.slow
def test_the_verifiers_tokens_count_once_towards_the_task_and_the_rig(line, model):
    line.set(refinery__mode="review")
    mr = line.request({"a": ""})
    line.advance()
    gt("mq", "retry", mr)
    line.advance()
    verdict = gt("verify", "--json", "--turn", "Do nothing", cwd=line.seed).json

    costs, task = gt("costs", "--json").json, line[mr].task_id
    assert verdict["tokens"]["total"] == 1000
    assert {row["issue"]: row["total"] for row in costs["verifier"]} == {task: 1000, None: 1000}
    assert (costs["tasks"][0]["total"], costs["rigs"][0]["total"]) == (1000, 2000)
    assert task in gt("costs", "--by", "verifier").out


@pytest.mark.slow
def test_a_rig_with_no_comparator_says_so_at_its_first_sling_and_in_doctor(town):
    def sling():
        return gt("sling", "Do it", "--agent", "sleep 1000", "--no-boot").err

    assert "shop has no comparator" in sling() and "comparator" not in sling()
    assert "shop has no comparator" in gt("doctor", expect=None).out
    town.set(verify__comparator_command="true")
    assert "no comparator" not in gt("doctor", expect=None).out


@pytest.mark.slow
def test_a_running_refinery_asks_again_by_itself_and_status_shows_the_wait(town):
    comparator = (
        """[ -e ~/go ] && exec echo '{"findings": []}';"""
        " echo 'Usage limit reached. Try again in 1s.'; exit 1"
    )
    town.set(
        refinery__test_command="echo >> ~/runs",
        refinery__verify="required",
        refinery__patrol_interval="2s",
        verify__comparator_command=comparator,
    )
    task = town.sling(f"{COMMIT}; gt done; sleep 1000", boot=True)["issue"]
    until(lambda: "Usage limit reached" in gt("status").out)
    until(lambda: len(town.events("request_waits")) > 1)

    (town.home / "go").touch()

    until(lambda: town.task(task).status == "merged")
    assert "unverified" not in town.task(task).reason and (town.home / "runs").read_text() == "\n"
    until(lambda: "Usage limit" not in gt("status").out)
    assert len(town.alerts()) == 1
