"""Finds out which pull requests have news, at one GraphQL point for every 25 of them."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection

from refinery._forge.github.api import Api, Json, in_repository

# A point buys 100 lists, and each pull request has four here.
_AT_ONCE = 25
_FIELDS = """
fragment mark on PullRequest {
  state updatedAt isDraft headRefOid baseRefName reviewDecision mergeable mergeStateStatus
  comments(last: 1) { totalCount nodes { updatedAt } }
  reviews(last: 1) { totalCount nodes { updatedAt state } }
  reviewThreads(last: 50) { totalCount nodes { isResolved } }
  statusCheckRollup {
    contexts(last: 20) {
      checkRunCountsByState { state count }
      statusContextCountsByState { state count }
      nodes {
        ... on CheckRun { id status conclusion }
        ... on StatusContext { id state createdAt }
      }
    }
  }
}"""


class Marks:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._last: dict[int, tuple[str, str]] = {}
        self._doubts: Counter[int] = Counter()

    def read(self, numbers: Collection[int]) -> dict[int, str]:
        ordered = sorted(set(numbers))
        marks: dict[int, str] = {}
        for start in range(0, len(ordered), _AT_ONCE):
            names = {f"pull{number:d}": number for number in ordered[start : start + _AT_ONCE]}
            fields = (
                f"{name}: pullRequest(number: {n}) {{ ...mark }}" for name, n in names.items()
            )
            found = self._api.repository(in_repository(" ".join(fields)) + _FIELDS, names)
            marks |= {n: self._mark(n, found[name]) for name, n in names.items() if found[name]}
        return marks

    def note(self, number: int, pull: Json) -> None:
        """Make news of a pull request that was read before GitHub knew whether it can merge."""
        if pull["state"] == "OPEN" and "UNKNOWN" in (pull["mergeable"], pull["mergeStateStatus"]):
            self._doubts[number] += 1

    def _mark(self, number: int, pull: Json) -> str:
        merging = f"{pull.pop('mergeable')} {pull.pop('mergeStateStatus')}"
        facts = json.dumps([pull, self._doubts[number]], sort_keys=True)
        rest = hashlib.sha256(facts.encode()).hexdigest()[:16]
        # Each push to the base makes all of them UNKNOWN for a moment, which is no news.
        if "UNKNOWN" not in merging or self._last.get(number, ("", ""))[0] != rest:
            self._last[number] = rest, merging
        return " ".join(self._last[number])
