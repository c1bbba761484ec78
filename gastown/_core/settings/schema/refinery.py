"""Settings for the merge queue and its gates."""

from typing import Annotated, Literal

from pydantic import Field

from gastown._core.settings.types import AnyCase, Duration, Positive, Section, Size, Text, Words


class RefinerySettings(Section):
    patrol_interval: Duration = Field(300.0, description="Time between looks at an idle queue.")
    test_command: Text = Field("", description="Must pass before a merge. `rig add` detects it.")
    test_timeout: Duration = Field(1800.0, description="The limit for one test run.")
    batch_size: Positive = Field(8, description="Requests tested together.")
    mode: Annotated[Literal["merge", "review", "pr"] | None, AnyCase] = Field(
        None,
        description="`merge`, `review` or `pr`. Unset: `merge` with a test command, else `review`.",
    )
    strategy: Annotated[Literal["merge", "squash", "rebase"], AnyCase] = Field(
        "merge", description="`merge`, `squash` or `rebase`."
    )
    pr_command: Text = Field(
        "", description="Opens a pull request and prints its address. Unset: the forge is asked."
    )
    verify: Annotated[Literal["strict", "required", "optional", "skip"], AnyCase] = Field(
        "required",
        description="Verify each request: `strict`, `required`, `optional` or `skip`.",
    )
    guard_allow: Words = Field((), description="Path patterns that the guard lets through.")
    scan_command: Text = Field(
        "",
        description="A secret scanner for the guard: `gitleaks`, or a command given `$GT_RANGE`.",
    )
    max_file_size: Size = Field(
        10 << 20, description="The guard refuses a larger file. 0: no limit."
    )

    @property
    def effective_mode(self) -> str:
        return self.mode or ("merge" if self.test_command else "review")
