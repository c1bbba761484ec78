"""`Town`, the public client. Each method is one operation."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from gastown._core.town import find_town
from gastown.api._areas import fleet, mailbox, nudges, queue, status, tasks, waiting
from gastown.api._client import Client, current_caller
from gastown.api._results import (
    AttentionItem,
    MergeRequest,
    NudgeResult,
    Polecat,
    SlingResult,
    Task,
    WaitResult,
)

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_Public = TypeVar("_Public", bound="DataclassInstance")
_File = str | os.PathLike[str]


class Town:
    """A town of coding agents. Get one with `Town.open`.

    Each method does what the command that it names does, for whoever this process is. It holds
    nothing that needs closing, and may be used from several threads.
    """

    def __init__(self, *, _root: Path) -> None:
        self._root, self._client = _root, Client(_root)

    @classmethod
    def open(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """Open the town in this folder, or else the one that `gt` would use here."""
        caller = current_caller()._replace(town_root=None if path is None else Path(path))
        return cls(_root=find_town(caller).root)

    @property
    def path(self) -> Path:
        """The town's folder."""
        return self._root

    def __repr__(self) -> str:
        return f"Town.open({str(self._root)!r})"

    def sling(
        self,
        text: str,
        *,
        rig: str | None = None,
        agent: str | None = None,
        name: str | None = None,
        target: str | None = None,
        base: str | None = None,
        after: str | Sequence[str] | None = None,
        no_merge: bool = False,
        priority: int | None = None,
        attach: _File | Sequence[_File] = (),
        follow: str | None = None,
    ) -> SlingResult:
        """Give a task to a new polecat, and start the daemons that watch it (`gt sling`)."""
        files = [attach] if isinstance(attach, str | os.PathLike) else attach
        request = tasks.Sling(
            text,
            rig,
            agent or "",
            name,
            base,
            after=[after] if after and isinstance(after, str) else list(after or ()),
            no_merge=no_merge,
            target=target,
            priority=priority,
            attach=[os.fspath(file) for file in files],
            follow=follow,
        )
        return _sling_result(self._client.call(request))

    def wait(self, task: str, *more: str, timeout: float | None = None) -> WaitResult:
        """Wait until tasks or swarms have ended, or cannot go on without the person (`gt wait`).

        After `timeout` seconds it returns with `timed_out` set, and the work goes on.
        """
        waited = self._client.call(waiting.Wait([task, *more], timeout))["waited"]
        return _public(WaitResult, waited, tasks=tuple(_public(Task, t) for t in waited["tasks"]))

    def tasks(
        self, *, rig: str | None = None, status: str | None = None, all: bool = False
    ) -> list[Task]:
        """List tasks, oldest first (`gt task list`). `all` takes in every rig."""
        found = self._client.call(tasks.ListTasks(rig, status, every_rig=all))
        return [_public(Task, task) for task in found]

    def task(self, task: str) -> Task:
        """Look a task up by its id (`gt task show`)."""
        return _public(Task, self._client.call(tasks.ShowTask(task)))

    def cancel(self, task: str) -> Task:
        """Cancel a task. Its polecat is salvaged and removed (`gt task cancel`)."""
        return _public(Task, self._client.call(tasks.CancelTask(task))["task"])

    def retry(
        self, task: str, *, message: str = "", agent: str | None = None, fresh: bool = False
    ) -> SlingResult:
        """Start a blocked, failed or cancelled task again (`gt task retry`)."""
        return _sling_result(self._client.call(tasks.RetryTask(task, message, agent or "", fresh)))

    def polecats(self, *, rig: str | None = None, all: bool = False) -> list[Polecat]:
        """List the live polecats (`gt polecat list`). `all` takes in every rig."""
        found = self._client.call(fleet.ListPolecats(rig, every_rig=all))
        return [_public(Polecat, polecat) for polecat in found]

    def nudge(self, polecat: str, text: str, *, rig: str | None = None) -> NudgeResult:
        """Send a message to a polecat's agent (`gt nudge`)."""
        return _public(NudgeResult, self._client.call(nudges.NudgePolecat(polecat, text, rig)))

    def merge_requests(self, *, rig: str | None = None, all: bool = False) -> list[MergeRequest]:
        """List the open merge requests (`gt mq list`). `all` takes in finished ones."""
        found = self._client.call(queue.ListRequests(rig, finished_too=all))
        return [_public(MergeRequest, request) for request in found]

    def approve(self, request: str) -> MergeRequest:
        """Let a held request land (`gt mq approve`). A task's id stands for its request."""
        return _public(MergeRequest, self._client.call(queue.ApproveRequest(request))["request"])

    def reject(self, request: str, *, message: str = "", rework: bool = False) -> MergeRequest:
        """Refuse a request, and cancel its task or send it back for `rework` (`gt mq reject`)."""
        rejected = self._client.call(queue.RejectRequest(request, message=message, rework=rework))
        return _public(MergeRequest, rejected)

    def needs_you(self, *, rig: str | None = None) -> list[AttentionItem]:
        """List what waits for the person, most urgent first (`gt status`)."""
        found = self._client.call(status.ShowStatus(rig))["status"]["needs_you"]
        return [_public(AttentionItem, item) for item in found]

    def reply(self, mail: str, text: str) -> None:
        """Answer a message, such as a polecat's request for help (`gt mail reply`)."""
        self._client.call(mailbox.ReplyToMail(mail, text))


def _sling_result(result: tasks.SlingResult) -> SlingResult:
    return _public(SlingResult, result["slung"], warnings=tuple(result["warnings"]))


def _public(kind: type[_Public], data: Mapping[str, object], **more: object) -> _Public:
    """Pick out the fields that are public."""
    values = {**data, **more}
    return kind(**{field.name: _plain(values[field.name]) for field in fields(kind)})


def _plain(value: object) -> object:
    """Turn a private string enum into a plain string, and a list into a tuple."""
    if isinstance(value, list):
        return tuple(value)
    return str(value) if isinstance(value, str) else value
