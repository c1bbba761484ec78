"""The protocol agents that gt knows by name. Any other needs only `agents.<name>.acp`."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ProtocolCli:
    package: str = ""
    """Its name on npm."""
    args: tuple[str, ...] = ()
    """What makes it speak the protocol."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Set unless the person has set them."""
    model_flag: str = ""
    """Without one, the model is chosen through the protocol."""
    login: str = "Log in with the agent's own command."
    question_args: tuple[str, ...] = ()
    question_env: Mapping[str, str] = field(default_factory=dict)
    """With `question_args`, what takes away its tools and memory for a comparator's question."""


BUILT_IN = {
    "opencode": ProtocolCli("opencode-ai", ("acp",), login="Log in with `opencode auth login`."),
    "copilot": ProtocolCli(
        "@github/copilot", ("--acp",), model_flag="--model", login="Log in with `copilot login`."
    ),
    "qwen": ProtocolCli(
        "@qwen-code/qwen-code", ("--acp",), model_flag="--model", login="Run `qwen` and log in."
    ),
}
