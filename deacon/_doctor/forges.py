"""Checks that each rig which uses a forge can log in to it."""

from collections.abc import Iterator, Mapping

from deacon._doctor.findings import DoctorFinding, Level, fine, from_error
from gastown._core.rigs.lookup import all_rigs
from gastown._core.settings.label_environment import label_environment
from gastown._core.settings.load import last_good_settings
from gastown._core.settings.schema.forge import ForgeSettings
from gastown._core.store.tables.rigs import Rig
from gastown._core.town import Town
from refinery._forge.connect import connect
from refinery._forge.interface import ForgeError, Trouble
from refinery._forge.remotes import NoForge


def forge(town: Town) -> Iterator[DoctorFinding]:
    for rig in all_rigs(town):
        settings = last_good_settings(town, rig.name)[0]
        wanted = settings.forge
        is_set_up = bool(wanted.label or wanted.kind or wanted.url or wanted.token_command)
        if not (is_set_up or settings.refinery.effective_mode == "pr"):
            continue
        env = label_environment(town, rig.name) if wanted.label else town.caller.env
        try:
            yield _log_in(town, rig, wanted, env)
        except NoForge as error:
            # Pull requests can still be opened by a command or by `gh`.
            yield from_error(error) if is_set_up else fine(f"{rig.name}: none is known")
        except ForgeError as error:
            passes = error.trouble in (Trouble.AWAY, Trouble.RATE_LIMIT)
            level = Level.ERROR if is_set_up and not passes else Level.WARNING
            kept = " The token for forge.label is that of the shell which last set it."
            hint = error.hint + kept * bool(wanted.label and error.trouble == Trouble.LOGIN)
            yield DoctorFinding(level, f"{rig.name}: {error.message}", hint)


def _log_in(town: Town, rig: Rig, wanted: ForgeSettings, env: Mapping[str, str]) -> DoctorFinding:
    connection = connect(town, rig, wanted, env)
    place, login = connection.location, connection.forge.login()
    # This also shows that the token can see the repository, and read pull requests.
    connection.forge.find_pull(connection.head(rig.branch))
    text = f"{rig.name}: {login} on {place.host}/{place.repository}"
    if wanted.label:
        text += f" ({len(connection.forge.labelled_issues(wanted.label))} labelled)"
    if place.head_repository != place.repository:
        return fine(f"{text} from the fork {place.head_repository}")
    if connection.forge.may_write(login):
        return fine(text)
    hint = "Ask for write access, or make `origin` a fork and `upstream` that repository."
    return DoctorFinding(Level.WARNING, f"{text} may not write", hint)
