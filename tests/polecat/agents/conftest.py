import pytest

from tests.polecat.agents.replay import Replay


@pytest.fixture(params=("claude", "codex", "gemini"))
def replay(request, tmp):
    return Replay(tmp, request.param)
