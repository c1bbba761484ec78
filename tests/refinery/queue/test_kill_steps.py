"""Whichever step a landing dies at, the request lands once, as a commit that passed."""

import itertools

import pytest

from tests.support.kill_steps import kill_at_every_step
from tests.support.repos import git


@pytest.mark.timeout(900)
def test_landing(line):
    line.set(refinery__strategy="squash")  # The one that leaves git least to go by.
    names = (f"f{number}" for number in itertools.count())

    def prepare():
        line.start = line.tip
        return line.request({next(names): ""})

    def check(mr):
        line.restart()
        line.advance()
        assert (line[mr].status, line.task(mr).status) == ("merged", "merged")
        assert git(line.origin, "rev-parse", "main^") == line.start and (line.tip, 0) in line.runs
        assert len(line.sent(f"MERGED {line[mr].worker}")) == 1
        assert line.branches == ["main"] and not line.t.alerts()
        assert not git(line.repo, "for-each-ref", "refs/gt")

    killed = kill_at_every_step(line.t.folder, prepare, lambda _: line.advance(), check)

    assert "git push #1" in killed
