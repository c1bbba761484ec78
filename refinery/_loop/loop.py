"""One loop while it runs: its state, and the few effects that every step needs."""

import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from gastown._core.caller import Author, Caller
from gastown._core.environments.repoint import Repointer
from gastown._core.environments.tokens import without_tokens
from gastown._core.errors import Conflict, Forbidden, GtError
from gastown._core.settings.schema import Settings
from gastown._core.system.git import is_ancestor, resolve_commit
from gastown._core.system.user_commands import Outcome, run_command
from polecat._agents.interface import Tokens, total_of
from refinery._loop.answers import parse_answer
from refinery._loop.definition.parse import JUDGMENTS, parse_definition
from refinery._loop.escalation import Escalation
from refinery._loop.measure.metrics import Measurement, measure
from refinery._loop.measure.noise import measure_baseline
from refinery._loop.rig.link import RigLink
from refinery._loop.state import Entry, Question, State
from refinery._loop.store import Store
from refinery._loop.trees import Trees
from refinery._loop.workers.run import Workers
from refinery._loop.workspace import Workspace, checked_out_at, set_branch
from witness._verify.intent.authorship import require_persons_words


class Pause(Exception):
    """Raised by a step that needs an answer. The step runs again from its start once it has one."""

    def __init__(self, question: Question) -> None:
        self.question = question


class Loop:
    def __init__(
        self, state: State, store: Store, settings: Settings, caller: Caller, link: RigLink | None
    ) -> None:
        self.state, self.store, self.settings, self.caller = state, store, settings, caller
        self.listener, self.link = caller.listener, link
        self.inherited = {**caller.env, **(link.variables if link else {})}
        """The caller's environment, with what lets `gt estop` reach the loop's commands."""
        self.definition = parse_definition(state.setup.definition, state.setup.source, stored=True)
        self.trees = Trees(store.checkout)
        self.workspace = Workspace(store, Path(state.setup.worktree), state.installed or ())
        self._counted_to = self._clock()
        self._spending = threading.Lock()

    @property
    def kept_tree(self) -> str:
        return self.trees.of(self.state.head)

    @cached_property
    def workers(self) -> Workers:
        setup = self.state.setup
        # An agent CLI may run the test command without asking, so count `run` as part of it.
        allowed = " && ".join(filter(None, [self.settings.refinery.test_command, setup.run]))
        refinery = self.settings.refinery.model_copy(update={"test_command": allowed})
        settings = self.settings.model_copy(update={"refinery": refinery})
        return Workers(setup.agent, setup.agent_command, settings, self.spend)

    def save(self) -> None:
        self._count_time()
        self.store.save(self.state)
        if self.link:
            self.link.show(self.state)

    def spend(self, tokens: Tokens | None) -> None:
        """Count what a model used. Parallel workers call this from their threads."""
        with self._spending:
            self.state.tokens = total_of([self.state.tokens, tokens])
        if self.link:
            self.link.spend(self.state.id, tokens)

    def restart_clock(self) -> None:
        """Leave the time since the last save, spent waiting, out of the budget."""
        self._counted_to = self._clock()

    def time_left(self, most: float = float("inf")) -> float:
        self._count_time()
        limit = self.state.max_time
        return most if limit is None else max(0.0, min(most, limit - self.state.spent))

    def budget_spent(self) -> bool:
        state = self.state
        return state.stopped or state.iterations >= state.max_iterations or not self.time_left()

    def env(self, folder: Path | None = None) -> dict[str, str]:
        return without_tokens(self._repointer(folder).environment(), self.settings) | {
            "GT_LOOP": self.state.id,
            "GT_LOOP_CHECKOUT": self.state.setup.checkout,
            "GT_LOOP_ITERATION": str(self.state.iterations),
        }

    def own_command(self, command: str, folder: Path | None = None) -> str:
        """Re-point a command to the worktree. Data that only the checkout has is read there."""
        return self._repointer(folder).command(command, may_copy=True)

    def _repointer(self, folder: Path | None) -> Repointer:
        workspace = Workspace(self.store, folder) if folder else self.workspace
        return workspace.repointer(self.inherited, self.state.setup.prepare)

    def shell(self, command: str, timeout: float) -> Outcome:
        command, job = self.own_command(command), self.state.setup.job_id
        return run_command(
            command, cwd=self.workspace.path, timeout=timeout, env=self.env(), job_id=job
        )

    def measure(self) -> Measurement:
        """Run the loop's command on the files as they are."""
        if not self.state.setup.run:
            return Measurement()
        outcome = self.shell(self.state.setup.run, self.time_left(self.definition.run_timeout))
        counted = self.state.previous.tests is not None
        measured = measure(outcome, self.definition.metrics, had_summary=counted)
        # A one-shot task names no metric, so it goes on in a project whose tests do not run.
        return replace(measured, missing={}) if self.state.setup.one_shot else measured

    def measure_tree(self, tree: str) -> Measurement:
        """Measure a version, with nothing left of the run before."""
        self.workspace.restore(tree)
        return self.measure()

    def measure_afresh(self, first: Measurement, tree: str) -> Measurement:
        """Repeat the first run of a version as often as it takes to tell which metrics vary."""
        state = self.state
        declared = {
            metric.name: metric.name in state.noisy or metric.noisy
            for metric in self.definition.metrics
            if not state.setup.one_shot
        }
        usual, state.noisy = measure_baseline(first, partial(self.measure_tree, tree), declared)
        state.repeated = sorted({*state.repeated, *usual.values})
        return usual

    def note(
        self, kind: str, text: str, detail: str = "", metrics: dict[str, float] | None = None
    ) -> None:
        """Write to the journal."""
        entry = Entry(time.time(), self.state.iterations, kind, text, detail, metrics or {})
        self.state.journal.append(entry)

    def tell(self, kind: str, text: str, detail: str = "") -> None:
        """Write to the journal, and tell the listener."""
        self.note(kind, text, detail)
        self.listener.say(f"{text}\n{detail}" if detail else text)

    def tell_once(self, kind: str, text: str, detail: str = "") -> None:
        """Tell, unless the journal has these very words already."""
        if not any((old.text, old.detail) == (text, detail) for old in self.state.journal):
            self.tell(kind, text, detail)

    def answer(self, question: Question) -> tuple[str, str]:
        """Return the person's choice and the words after it, or raise Pause to ask them.

        The choice is empty if they answered in words of their own.
        """
        if question.key not in self.state.answers:
            raise Pause(question)
        given = self.state.answers[question.key]
        word, _, rest = given.partition(" ")
        for choice in question.choices:
            if choice.split()[0] == word and (" " in choice or not rest):
                return word, rest
        return "", given

    def accept(self, question: Question, answer: str) -> bool:
        """Record the person's answer. Return False if the question does not take it."""
        if (meant := parse_answer(question, answer)) is None:
            return False
        if (
            question.key == "blocked"
            and meant.startswith("override")
            and self.caller.author != Author.PERSON
        ):
            raise Forbidden("cannot override the verifier: only the person may", "Ask them.")
        self.state.answers[question.key] = meant
        self.state.question, self.state.result = None, ""
        self.note("answer", f"Asked ({question.key}), the person answered: {meant}")
        return True

    def add_turn(self, words: str) -> None:
        """Add the person's words to those that the verifier compares the change with."""
        with suppress(GtError):  # A pasted report may guide a worker, but is not their request.
            require_persons_words([words])
            if words and words not in self.state.turns:
                self.state.turns.append(words)

    def escalate(self, raised: Escalation) -> None:
        """Record and announce an escalation. A cause is spelled out only the first time."""
        state = self.state
        earlier = [old for old in state.escalations if old.root_cause == raised.root_cause]
        for old in earlier:
            # L1 does nothing but point the cause out, and a step may run again after a kill.
            if old.level == raised.level and (old.level == 1 or old.iteration == raised.iteration):
                old.resolved = False
                return
        if raised.level == 1 and state.iterations:
            raised.action += f" ({self._impact()})"
        state.escalations.append(raised)
        self.note("escalation", *announcement(raised))
        rounds = [old.iteration for old in earlier] + [
            entry.iteration
            for entry in state.journal
            if entry.kind in JUDGMENTS and raised.root_cause in entry.text
        ]
        shown = replace(raised, cause=f"see round {rounds[0]}") if rounds else raised
        tip_given = any(old.tip == raised.tip for old in earlier)
        self.listener.say("\n".join(announcement(replace(shown, tip="") if tip_given else shown)))

    def resolve_escalations(self) -> None:
        """Close the open escalations, with one line for each cause."""
        highest = {each.root_cause: each for each in self.state.escalations if not each.resolved}
        for raised in self.state.escalations:
            raised.resolved = True
        for raised in highest.values():
            when = f"in round {raised.iteration}" if raised.iteration else "at the start"
            self.tell_once("resolved", f"[{raised.label}] resolved: the {raised.trigger} {when}")

    def take_edits(self, tree: str) -> list[str]:
        """Make `tree` the draft without its edits outside the scope, and return their paths."""
        changed = self.trees.changed(self.kept_tree, tree)
        outside = [path for path in changed if not self.state.scope.allows(path)]
        self.state.draft = self.trees.take(tree, self.kept_tree, outside) if outside else tree
        return [path for path in outside if path not in self.state.byproducts]

    def altered_passages(self) -> list[str]:
        altered = self.state.scope.altered_passages(partial(self.trees.read, self.state.draft))
        return [f"In {passage.path}:\n{passage.text}" for passage in altered]

    def publish(self) -> None:
        """Move the loop's branch to the commit that its state names."""
        state, checkout = self.state, self.store.checkout
        branch, wanted = state.setup.branch, state.tick or state.head
        tip = resolve_commit(checkout, f"refs/heads/{branch}")
        if tip != wanted:
            if (where := checked_out_at(checkout, branch)) and tip:
                raise Conflict(
                    f"cannot move {branch}: it is checked out in {where}",
                    "Switch to another branch there.",
                )
            if tip and tip != state.published and not is_ancestor(checkout, tip, wanted):
                aside = f"{branch}-aside-{tip[:7]}"
                set_branch(checkout, aside, tip)
                self.tell("branch", f"Commits that the loop did not judge are now on {aside}.")
            set_branch(checkout, branch, wanted)
        state.published = wanted

    def _impact(self) -> str:
        changed = self.trees.changed(self.kept_tree, self.state.draft)
        if not changed:
            return "no file differs from the last kept version"
        users = self.trees.mentioning(self.state.draft, changed)
        named = f"named in {listed(users)}" if users else "named in no other file"
        return f"the edit touches {listed(changed)}, {named}"

    def _count_time(self) -> None:
        now = self._clock()
        self.state.spent += now - self._counted_to
        self._counted_to = now

    def _clock(self) -> float:
        return time.monotonic() - (self.link.seconds_frozen if self.link else 0)


def announcement(raised: Escalation) -> tuple[str, str]:
    facts = {"Cause": raised.cause, "Action": raised.action, "Tip": raised.tip}
    lines = [f"  {name}: {text}" for name, text in facts.items() if text]
    return f"[{raised.label}] Trigger: {raised.trigger}", "\n".join(lines)


def listed(paths: list[str], most: int = 6) -> str:
    more = f" and {len(paths) - most} more" if len(paths) > most else ""
    return ", ".join(paths[:most]) + more
