"""Works out what a CLI is doing from its transcript, its hooks' reports and its screen. No I/O."""

from dataclasses import dataclass, replace
from typing import Any

from gastown._core.tmux.pane import Pane
from polecat._agents.clis.base import Cli
from polecat._agents.clis.screen import (
    Box,
    above_box,
    dialog_text,
    end_of_reply,
    input_box,
    unopened_request,
    without_conversation,
)
from polecat._agents.clis.transcripts.digest import Digest, fingerprint
from polecat._agents.clis.transcripts.index import LaunchRecord, Transcripts
from polecat._agents.clis.transcripts.limits import reset_time
from polecat._agents.interface import Activity, Busy, Circle, Dialog, Reading

_TRANSCRIPT_DUE = 120.0
_MOMENT = 3.0
_THINKING = Reading(Activity.THINKING)
_BACKGROUND = Reading(Activity.TOOL, Busy.BACKGROUND, busy=Busy.BACKGROUND)


@dataclass
class ActivityReader:
    cli: Cli
    record: LaunchRecord
    transcripts: Transcripts
    signals: dict[str, Any]
    pane: Pane | None
    screen: str
    now: float

    def __post_init__(self) -> None:
        pane, cli, self.path = self.pane, self.cli, self.transcripts.current(self.record)
        self.digest = self.transcripts.digest(self.record)
        self.offset_at_launch = self.record.offsets.get(self.path, 0)
        self.clears = self.transcripts.clears(self.record)
        self.has_begun = self.digest.state_offset > self.offset_at_launch or self.clears > 0
        """Whether this launch's prompt has arrived."""
        self.box: Box | None = None
        if pane and not pane.dead and "Action Required" not in pane.title:
            self.box = input_box(pane, self.screen, cli.prompt_mark, cli.hint)

    def reading(self, context_window: int, permission: Dialog | None = None) -> Reading:
        digests, digest = self.transcripts.digests.values(), self.digest
        window = context_window or digest.window or self.signals.get("window")
        window = window or self.cli.context_window
        used = min(1.0, digest.context / window) if window else None
        doing = (
            self._dialog(permission) or self._fallback() or self._long_wait(used) or self._turn()
        )
        latest = max(digests, key=lambda each: each.last_step_at or 0, default=digest)
        return replace(
            doing,
            draft=self._has_draft(),
            steps=sum(each.steps - each.circled_steps for each in digests),
            tool_calls=sum(each.tool_calls for each in digests),
            last_step_at=max((d.last_new_step_at or 0 for d in digests), default=0) or None,
            context_used=used,
            tokens=self.transcripts.tokens,
            unread=tuple(self.cli.unread(self.signals, digest)),
            circle=self._circle(latest),
            streamed=self._streamed(latest) if doing.activity == Activity.THINKING else None,
            last_message=digest.last_message or latest.last_message,
            question=digest.question,
            clears=self.clears + self._shows_cleared(),
            hears_mid_turn=self.cli.hears_mid_turn,
            untried_conversation=self.transcripts.is_untried(self.record),
        )

    def _shows_cleared(self) -> bool:
        if (
            not (self.pane and self.box and self.has_begun)
            or self.digest.state == Activity.THINKING
        ):
            return False
        return self.cli.shows_cleared(self.pane, self.screen)

    def _circle(self, latest: Digest) -> Circle | None:
        is_of_this_launch = (latest.last_step_at or 0) >= self.record.launched
        return latest.repeats.circle(self.now) if is_of_this_launch else None

    def _streamed(self, latest: Digest) -> int | None:
        """Hash what the screen shows of a reply, once it has caught up with the last step."""
        if not (self.pane and self.box) or self.now - (latest.last_step_at or 0) < _MOMENT:
            return None
        counters = self.cli.counter.findall(self.screen) if self.cli.counter else []
        ending = end_of_reply(self.cli.chatter.sub("", above_box(self.pane, self.screen)))
        return fingerprint("".join([*counters, ending]))

    def _long_wait(self, used: float | None) -> Reading | None:
        """Return a reading for a wait of which the transcript says nothing until it is over."""
        cli, screen = self.cli, self.screen
        is_due = (used or 0) >= cli.compacts_at and self._turn().activity == Activity.THINKING
        # The plain searches save running a pattern on most screens.
        if is_due or ("Comp" in screen and cli.compacting.search(screen)):
            return Reading(Activity.TOOL, "compacting its context", busy=Busy.COMPACTION)
        if "etrying" in screen and cli.rate_limited and cli.rate_limited.search(screen):
            return Reading(Activity.TOOL, Busy.RATE_LIMIT, busy=Busy.RATE_LIMIT)
        return None

    def _has_draft(self) -> bool:
        if not (self.pane and (box := self.box) and box.text):
            return False
        # With the cursor before it and nobody there, it is more likely a hint that we do not know.
        return not box.cursor_at_start or self.pane.last_key is not None

    def _dialog(self, permission: Dialog | None) -> Reading | None:
        if permission:
            return Reading(Activity.DIALOG, permission.text, dialog=permission)
        if self.pane is None or self.pane.dead:
            return None
        if self.box:
            # Only while a subagent has a call open, since a tool may print the same words.
            subagent = self._subagent() if (notice := unopened_request(self.screen)) else None
            if subagent and subagent.activity == Activity.TOOL:
                return Reading(Activity.DIALOG, f"{subagent.detail}\n{notice}")
            return None
        screen = without_conversation(self.screen)
        if not (text := dialog_text(screen, certain="Action Required" in self.pane.title)):
            return None
        if self.has_begun and self.digest.state == Activity.LIMIT:
            return replace(self._turn(), needs_restart=True)
        if self.cli.limit_menu and self.cli.limit_menu.search(text):
            resets_at = reset_time(text, min(self.now, self.pane.last_output))
            return Reading(Activity.LIMIT, text, limit_resets_at=resets_at, needs_restart=True)
        # A plan is longer than the part of it that its dialog shows.
        return Reading(Activity.DIALOG, f"{self.digest.plan}\n\n{text}".strip())

    def _fallback(self) -> Reading | None:
        """Return an UNKNOWN reading if the transcript is missing or cannot be trusted."""
        name, digest = self.cli.name, self.digest
        if digest.version and not self.cli.versions.match(digest.version):
            problem = f"gt does not know version {digest.version} of {name}"
        elif digest.unfamiliar:
            problem = f"gt does not know the format of {name}'s transcript"
        elif not self.has_begun and self.now - self.record.launched > _TRANSCRIPT_DUE:
            problem = f"{name} has written no transcript that gt can read"
        else:
            return None
        return Reading(Activity.UNKNOWN, f"{problem}, so it goes by the screen and the CPU")

    def _turn(self) -> Reading:
        digest = self.digest
        if not self.has_begun:
            return Reading(Activity.THINKING, "starting")
        if digest.state == Activity.DIALOG:
            return Reading(Activity.DIALOG, f"{digest.detail}\n{self.cli.login}")
        if digest.state in (Activity.GAVE_UP, Activity.LIMIT):
            return Reading(Activity(digest.state), digest.detail, limit_resets_at=digest.resets_at)
        if self.is_at_prompt:
            return Reading(Activity.IDLE) if digest.interrupted else self._between_turns()
        if not digest.running:
            return _THINKING
        only_waits = all(label in self.cli.subagent_waits for label in digest.running.values())
        subagent = self._subagent() if only_waits else None
        return subagent or Reading(Activity.TOOL, "; ".join(digest.running.values()))

    def _between_turns(self) -> Reading:
        idle = _BACKGROUND if self.signals.get("background") else Reading(Activity.IDLE)
        return replace(self._subagent() or idle, wakes_at=self.signals.get("wakes_at"))

    def _subagent(self) -> Reading | None:
        """Say what the subagents that are at work do, going by their own transcripts."""
        at_work = [
            digest
            for path, digest in self.transcripts.digests.items()
            if digest.side
            and digest.offset > self.record.offsets.get(path, 0)
            and self.cli.is_subagent_at_work(path, digest, self.signals)
        ]
        if not at_work:
            return None
        if tools := "; ".join(label for digest in at_work for label in digest.running.values()):
            return Reading(Activity.TOOL, f"a subagent's {tools}", subagent=True)
        return Reading(Activity.THINKING, "a subagent waits for its model", subagent=True)

    @property
    def is_at_prompt(self) -> bool:
        """Whether no turn is under way, so that no dialog is about to open."""
        if not self.has_begun or self.digest.running:
            return False
        if self.digest.state != Activity.THINKING or not self.digest.state_offset:
            return True  # The second is a conversation that has just been cleared.
        if not (self.pane and self.box):
            return False
        if self.signals.get("busy"):
            # The screen can look idle for an instant between a tool and the next request.
            is_quiet = self.now - self.pane.last_output > _MOMENT
            return is_quiet and self.cli.shows_idle(self.pane, self.screen)
        # The last hook of a turn runs just before the transcript or the screen shows its end.
        has_just_stopped = abs(self.now - self.signals.get("stopped_at", 0)) < _MOMENT
        return has_just_stopped or self.cli.shows_idle(self.pane, self.screen)
