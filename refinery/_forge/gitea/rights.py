"""Who may push. Gitea says so plainly only to a repository's administrators."""

from typing import Any
from urllib.parse import quote

from refinery._forge.gitea.api import Api, Rejected

_WRITING = ("write", "admin", "owner")


def may_write(api: Api, login: str) -> bool:
    """Where the token cannot tell, the answer is no."""
    try:
        # This leaves out a team whose rights are set for each part of the repository.
        if api.get(f"collaborators/{quote(login, '')}/permission")["permission"] in _WRITING:
            return True
    except Rejected as error:
        if error.http_status == 404:
            return False
        if error.http_status != 403:
            raise
    if login.lower() not in {user["login"].lower() for user in api.get("assignees")}:
        return False
    # Those who can be assigned are the writers, and the members of teams that only read.
    try:
        teams = api.get("teams")
    except Rejected as error:
        if error.http_status != 405:  # The owner is a person, and has no teams.
            raise
        return True
    places = [(_writes(team), _is_member(api, team, login)) for team in teams]
    return (True, True) in places or all(writes or member is False for writes, member in places)


def _writes(team: Any) -> bool:
    is_above_units = team["permission"] in ("admin", "owner")
    return is_above_units or (team["units_map"] or {}).get("repo.code") in _WRITING


def _is_member(api: Api, team: Any, login: str) -> bool | None:
    """Return None if the team's members are hidden from us."""
    try:
        members = list(api.pages(f"/teams/{team['id']}/members"))
    except Rejected as error:
        if error.http_status not in (403, 404):
            raise
        return None
    return any(member["login"].lower() == login.lower() for member in members)
