"""Settings for pull requests and issues on GitHub, GitLab and Gitea."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from gastown._core.settings.types import AnyCase, Count, Duration, Section, Text, Words

_SERVER = r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w./~-]*)?"


def _server(value: str) -> str:
    if value and not re.fullmatch(_SERVER, value):
        # The value is not repeated, since it may hold a password.
        raise ValueError("it is not a server's address. Write it like https://git.example.com.")
    return value.rstrip("/")


def _repository(value: str) -> str:
    if value and not re.fullmatch(r"[\w.-]+(/[\w.-]+)+", value):
        raise ValueError("it is not a repository's name. Write it like owner/name.")
    return value


class ForgeSettings(Section):
    kind: Annotated[Literal["github", "gitlab", "gitea", ""], AnyCase] = Field(
        "", description="`github`, `gitlab` or `gitea` (also Forgejo). Unset: told by the host."
    )
    url: Annotated[Text, AfterValidator(_server)] = Field(
        "", description="The server's web address. Unset: the remote's host."
    )
    repository: Annotated[Text, AfterValidator(_repository)] = Field(
        "", description="Where pull requests and issues are. Unset: `upstream`, else `origin`."
    )
    token_command: Text = Field(
        "", description="Prints the token. Unset: the usual variable, else `gh`, `glab` or `tea`."
    )
    share_tokens: Words = Field(
        (), description="Variables, such as `GITHUB_TOKEN`, that agents and tests get all the same."
    )
    poll_interval: Duration = Field(30.0, description="Time between looks at the forge.")
    auto_merge: bool = Field(False, description="Merge once the forge's own rules allow it.")
    label: Text = Field("", description="Open issues with this label become tasks.")
    draft: bool = Field(False, description="Open pull requests as drafts.")
    pr_labels: Words = Field((), description="Labels to put on each pull request.")
    reviewers: Words = Field((), description="Accounts to ask for a review of each pull request.")
    trusted_bots: Words = Field((), description="Bots that are obeyed like people who may write.")
    max_rounds: Count = Field(5, description="Reworks of one pull request before you are told.")
    stack: bool = Field(False, description="Let `--after` build on an open pull request.")
