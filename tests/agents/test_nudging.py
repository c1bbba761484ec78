"""A nudge arrives once, whole and without harm, on each real CLI."""

from concurrent.futures import ThreadPoolExecutor

from tests.agents.homes import PROTOCOL_CLIS, on_all_clis
from tests.agents.steps import Hang, Run
from tests.agents.town import NAME
from tests.support.cli import gt, installed_gt

AWKWARD = [
    "!touch ran",
    "/exit",
    "-n; trailing;",
    "ends in a backslash \\",
    "two\nlines",
    "\n".join(f"line {number} of many" for number in range(400)),
    "naïve 日本語 <b> & $(date) `id` 'q' \"q\"",
]


def idle(crew, model):
    crew.set("witness.max_reminders", "0")
    crew.sling()
    crew.until(lambda: "Nothing more to do." in crew.screen())


@on_all_clis
def test_twenty_nudges_arrive_once_each_and_whole(crew, model):
    idle(crew, model)
    texts = [*AWKWARD, *(f"Nudge number {number}." for number in range(20 - len(AWKWARD)))]

    def send(text):
        return installed_gt("nudge", NAME, "--stdin", "--json", stdin=text).json["result"]

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(send, texts)) <= {"delivered", "queued"}

    def missing():
        return [text[:40] for text in texts if model.heard(f"[gt from mayor] {text}") != 1]

    try:
        crew.until(lambda: not missing())
        crew.let_patrols_pass(3)
    finally:
        assert missing() == []
    assert not (crew.sandbox / "ran").exists()


@on_all_clis
def test_a_half_typed_draft_survives(crew, model):
    idle(crew, model)
    crew.type("-l", "Half a sente")
    crew.until_state("waiting")

    # The protocol's messages do not pass through the line that the person types in.
    goes_past = crew.cli in PROTOCOL_CLIS
    assert crew.nudge("An interruption.") == ("delivered" if goes_past else "queued")
    crew.type("Home")
    crew.let_patrols_pass(4)
    assert len(model.requests) == 1 + goes_past

    crew.type("End")
    crew.type("-l", "nce.")
    crew.let_patrols_pass(1)
    crew.type("Enter")
    crew.until(lambda: model.heard("An interruption.") == model.heard("Half a sente") == 1)
    assert "Half a sentence." in [text.strip() for text in model.requests[-1].heard]


@on_all_clis
def test_new_mail_reaches_a_busy_agent_at_its_next_turn(crew, model):
    crew.set("witness.max_reminders", "0")
    model.script(Hang(), Run("echo on"))
    crew.sling()
    crew.until(lambda: model.requests)

    gt("mail", "send", f"shop/{NAME}", "-s", "Change of plan", "-m", "Greet in French.")
    crew.let_patrols_pass(3)
    model.release()

    crew.until(lambda: model.heard("Greet in French.") == 1)
    # Codex and the protocol have no way in during a turn.
    first = next(n for n, request in enumerate(model.requests) if "French" in request.text)
    assert first == (2 if crew.cli in ("codex", *PROTOCOL_CLIS) else 1)
