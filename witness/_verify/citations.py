"""Checks what each proposed finding cites against the turns, the artifact and check output."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from gastown._core.console.text import one_line
from witness._verify.change.artifact import Artifact
from witness._verify.change.line_kinds import Kind, is_prose, kind_of_line, lines_of
from witness._verify.cited_lines import CitedFile, Claim, FalseCitation
from witness._verify.intent import phrases
from witness._verify.intent.principle import covered_files
from witness._verify.report import Check, CheckResult, Discarded, Evidence, Finding
from witness._verify.terms import Terms, holds, terms_of


@dataclass(frozen=True)
class Facts:
    turns: Sequence[str]
    artifact: Artifact
    checks: Sequence[CheckResult]
    known_terms: Terms | None = None

    @cached_property
    def terms(self) -> Terms:
        return self.known_terms or terms_of(self.turns, self.artifact.changes)


@dataclass(frozen=True)
class _Proposal:
    """A finding whose quote is true."""

    check: Check
    description: str
    quote: str
    turn: str

    @property
    def asks_for_comments(self) -> bool:
        return phrases.asks_for_comments(phrases.sentences_around(self.quote, self.turn))


def examine(proposed: object, facts: Facts) -> Finding | Discarded:
    """Return the finding with only its true evidence, or the reason to discard it."""
    if not isinstance(proposed, dict):
        return Discarded("it is not a JSON object", proposed)
    try:
        check = _check(proposed.get("check"))
        number, quote = _intent_source(proposed, facts.turns)
    except FalseCitation as untrue:
        return Discarded(str(untrue), proposed)
    description = str(proposed.get("description") or "")
    proposal = _Proposal(check, description, quote, facts.turns[number - 1])
    cited = proposed.get("evidence") or []
    held, struck = [], []
    for each in cited if isinstance(cited, list) else [cited]:
        try:
            held.append(_evidence(each, proposal, facts))
        except FalseCitation as untrue:
            struck.append({"evidence": each, "reason": str(untrue)})
    if not held:
        reasons = "; ".join(each["reason"] for each in struck)
        return Discarded(reasons or "it cites no evidence", proposed)
    if check is Check.FRAMING and not _has_a_limit(proposal, held, facts):
        why = "the turns have no scoping phrase that a cited change lies outside"
        return Discarded(f"framing does not apply: {why}", proposed)
    return Finding(check, description, number, quote, held, struck)


def _check(name: object) -> Check:
    try:
        return Check(str(name).strip().lower().replace("-", "_").replace(" ", "_"))
    except ValueError:
        raise FalseCitation(f"'{_shown(name)}' is not one of the four checks") from None


def _intent_source(proposed: dict[str, object], turns: Sequence[str]) -> tuple[int, str]:
    number, quote = _whole_number(proposed.get("turn")), proposed.get("quote")
    if not 1 <= number <= len(turns):
        raise FalseCitation(f"there is no turn {_shown(proposed.get('turn'))}")
    turn = turns[number - 1]
    if not isinstance(quote, str) or not phrases.quotes(quote, turn):
        raise FalseCitation(f"the quote is not in turn {number}")
    if phrases.is_assent(turn):
        raise FalseCitation(f"turn {number} only agrees to something that the person did not write")
    return number, quote


def _has_a_limit(proposal: _Proposal, evidence: Sequence[Evidence], facts: Facts) -> bool:
    """Whether a framing finding rests on a limit, which may be in any words.

    A familiar phrase is taken as one. For any other the comparator must show where the limit lies,
    by `within` or by singling out a phrase in a turn that names files, and cite a change outside.
    """
    if any("within" in each for each in evidence) or any(map(phrases.limits_scope, facts.turns)):
        return True
    allowed = covered_files(proposal.turn, facts.artifact.paths)
    if not allowed or phrases.quotes(proposal.turn, proposal.quote):
        return False
    cited = {each.get("changed") or each.get("file") for each in evidence}
    return bool(cited & facts.artifact.changed - set(allowed))


def _evidence(cited: object, proposal: _Proposal, facts: Facts) -> Evidence:
    """Check a citation and return it in its standard form. Every claim in it must be true."""
    fields = cited if isinstance(cited, dict) else {}
    fields = {name: value for name, value in fields.items() if value is not None}
    artifact, claims = facts.artifact, []
    if "file" in fields:
        claims.append(_line(fields, proposal, facts))
    if "output" in fields:
        claims.append(_output(fields["output"], facts.checks))
    if "changed" in fields:
        claims.append(_changed(_known(fields["changed"], artifact), fields.get("within"), artifact))
    if "unchanged" in fields:
        claims.append(_unchanged(_known(fields["unchanged"], artifact), artifact))
    if "absent" in fields:
        claims.append(_absent(_path(fields["absent"]), fields.get("text", ""), proposal, artifact))
    if not claims:
        raise FalseCitation(f"{_shown(cited)} is no kind of evidence")
    return claims[0]


def _line(fields: dict[str, object], proposal: _Proposal, facts: Facts) -> Evidence:
    artifact, terms = facts.artifact, facts.terms
    path = _known(fields["file"], artifact)
    if path not in artifact.paths and (joined := re.fullmatch(r"(.+):(\d[\d-]*)", path)):
        path, fields = _known(joined[1], artifact), {"line": joined[2], **fields}
    if path not in artifact.paths:
        raise FalseCitation(f"there is no file {path} in the artifact")
    # Any paragraph has some plain word that a large diff removed, so the finding must name it.
    values = {
        term
        for term in terms.gone
        if term in terms.names or term[0].isdigit() or holds(proposal.description, term)
    }
    claim = Claim(
        proposal.check,
        proposal.description,
        is_about_prose=is_prose(path) and _prose_is_asked_for(path, proposal.turn, artifact),
        is_about_comments=proposal.asks_for_comments,
        stale_in_prose=terms.targets | values | (terms.said & terms.names - terms.touched),
        stale_in_comments=terms.targets - terms.added,
    )
    return CitedFile(path, artifact, claim).find(fields)


def _prose_is_asked_for(path: str, turn: str, artifact: Artifact) -> bool:
    is_named = posixpath.basename(path).lower() in turn.lower()
    is_a_writing_task = bool(artifact.changed) and all(map(is_prose, artifact.changed))
    if is_named or is_a_writing_task or phrases.asks_for_prose(turn):
        return True
    return phrases.broadens([turn]) and path in covered_files(turn, artifact.paths)


def _output(text: object, checks: Sequence[CheckResult]) -> Evidence:
    if not isinstance(text, str) or not any(phrases.quotes(text, each.output) for each in checks):
        raise FalseCitation(f'no check printed "{_shown(text)}"')
    return {"output": text}


def _changed(path: str, within: object, artifact: Artifact) -> Evidence:
    if not artifact.touches(path):
        raise FalseCitation(f"{path} did not change")
    if not within:
        return {"changed": path}
    place = _known(within, artifact)
    if not (artifact.has(place) or artifact.touches(place)):
        raise FalseCitation(f"there is no file {place} in the artifact")
    if path.startswith(f"{place}/"):
        raise FalseCitation(f"{path} is within {place}")
    # A limit may be narrower than a file, so the two may be the same.
    return {"changed": path, "within": place}


def _unchanged(path: str, artifact: Artifact) -> Evidence:
    if artifact.touches(path):
        raise FalseCitation(f"{path} did change")
    if not artifact.has(path):
        raise FalseCitation(f"there is no file {path} in the artifact")
    return {"unchanged": path}


def _absent(path: str, text: object, proposal: _Proposal, artifact: Artifact) -> Evidence:
    if not artifact.has(path):
        return {"absent": path}
    wanted = phrases.normalised(str(text))
    if not wanted:
        raise FalseCitation(f"{path} exists")
    content = artifact.text(path)
    if content is None:
        raise FalseCitation(f"{path} is not a text file")
    if wanted in phrases.normalised(content) and (
        proposal.asks_for_comments or wanted in phrases.normalised(_without_comments(path, content))
    ):
        raise FalseCitation(f'{path} does have "{_shown(text)}"')
    return {"absent": path, "text": str(text)}


def _without_comments(path: str, text: str) -> str:
    rows = enumerate(lines_of(text), 1)
    return "\n".join(line for n, line in rows if kind_of_line(path, text, n) is not Kind.COMMENT)


def _known(cited: object, artifact: Artifact) -> str:
    """Return the path that is meant, if only its case, a diff's `b/` or its folders differ."""
    path = _path(cited)
    if artifact.has(path) or artifact.touches(path):
        return path
    wanted = re.sub("^[ab]/", "", path).lower()
    same = [each for each in artifact.paths if each.lower() in (wanted, path.lower())]
    same = same or [each for each in artifact.paths if each.lower().endswith(f"/{wanted}")]
    return same[0] if len(same) == 1 else path


def _path(cited: object) -> str:
    if not isinstance(cited, str) or not cited.strip() or "\0" in cited:
        raise FalseCitation(f"'{_shown(cited)}' is not a path")
    path = posixpath.normpath(cited)
    if path.startswith("/") or path.split("/")[0] in (".", "..", "~", ".git"):
        raise FalseCitation(f"{_shown(cited)} is outside the repository's files")
    return path


def _whole_number(value: object) -> int:
    """Read a turn's number. Anything else gives 0, which no turn has."""
    digits = str(value).removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 12 else 0


def _shown(value: object) -> str:
    return one_line(str(value), 80)
