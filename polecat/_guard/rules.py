"""Tells from a file's name and content whether it must stay out of a repository."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from gastown._core.town import ATTACHMENTS_FOLDER
from polecat._guard.values import is_placeholder, secret_settings


@dataclass(frozen=True)
class GuardViolation:
    kind: str
    what: str
    line: int = field(default=0, compare=False)
    text: bytes = field(default=b"", repr=False)  # Only to tell a new finding from an old one.


_SAMPLE_WORDS = {
    *("example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"),
}
_SOURCE_SUFFIXES = {".py", ".js", ".mjs", ".cjs", ".ts", ".md", ".j2"}
_ENCRYPTED_SUFFIXES = {".gpg", ".age", ".enc", ".vault"}
_CREDENTIAL_FILE = re.compile(
    r"""(?:^|/)(?:
        id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)? | [._]netrc | \.git-credentials | \.pgpass
        | \.aws/credentials | \.credentials\.json | \.codex/auth\.json | oauth_creds\.json
        | \.kube/config | \.vault-token | application_default_credentials\.json
        | client_secret[^/]*\.json | (?!debug\.|[^/]*trust)[^/]+\.(?:p12|pfx|jks|keystore)
    )$""",
    re.VERBOSE,
)
# Files that are often committed, and are credentials only with such a line in them.
_LOGINS = {
    ".npmrc": rb"(?m)^[^#;\n]*_(?:authToken|auth|password) *= *[\"']?[^\s$\"'][^\n]*",
    ".pypirc": rb"(?m)^password *[=:] *[^\s$<][^\n]*",
    ".docker/config.json": rb'"auth" *: *"[^"]+"',
}
# Each begins with a literal, which keeps a search of megabytes quick.
_KEYS = [
    (what, re.compile(pattern))
    for what, pattern in (
        ("an AWS access key", rb"A[KS]IA[A-Z2-7]{16}\b"),
        ("an Azure storage key", rb"AccountKey=[A-Za-z0-9+/]{86}=="),
        ("a Google OAuth secret", rb"GOCSPX-[\w-]{28}"),
        ("a DigitalOcean token", rb"do[opr]_v1_[a-f0-9]{64}"),
        ("a SendGrid key", rb"SG\.[\w-]{22}\.[\w-]{43}"),
        ("an age key", rb"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
        ("a GitHub token", rb"gh[pousr]_[A-Za-z0-9]{36,}"),
        ("a GitHub token", rb"github_pat_\w{60,}"),
        ("a GitLab token", rb"gl(?:pat|dt|rt)-[\w-]{20,}"),
        ("an Anthropic key", rb"sk-ant-[a-z]+\d\d-[\w-]{32,}"),
        ("an OpenAI key", rb"sk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[A-Za-z0-9]{48}\b)"),
        ("a Google API key", rb"AIza[\w-]{35}(?![\w+/-])"),
        ("a Slack token", rb"xox[abprs]-\d{8,}-[\w-]{16,}"),
        ("a Slack webhook", rb"hooks\.slack\.com/services/T\w{8,}/B\w{8,}/[A-Za-z0-9]{24}"),
        ("a Stripe key", rb"[sr]k_live_[A-Za-z0-9]{24,}"),
        ("an npm token", rb"npm_[A-Za-z0-9]{36}\b"),
        ("a PyPI token", rb"pypi-AgE[\w-]{50,}"),
        ("a Hugging Face token", rb"hf_[A-Za-z]{34}\b"),
    )
]
# Code that reads keys names the header too, so key material must follow it.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rb"(?:(?!-----).){0,200}?[A-Za-z0-9+/]{40,}[^-]{0,400}"
    rb"|PuTTY-User-Key-File-\d: .{0,2000}?Private-Lines: \d+\s+\S{40,}",
    re.DOTALL,
)
# An AWS secret has no prefix of its own, so it is known by the name that it is given.
_AWS_SECRET = re.compile(
    rb"(?i)(?:secret_?access_?key|aws_?secret(?:_?key)?)"
    rb"""\\?["']?\s*[=:]\s*\\?["']?[a-z0-9+/]{40}(?![\w+/])"""
)
# "-----BEGIN" in base64, as Kubernetes keeps a key or a certificate.
_ENCODED_PEM = re.compile(rb"LS0tLS1CRUdJTi[A-Za-z0-9+/]{2}(?:[A-Za-z0-9+/]{4}){20,200}")
# These end in a letter or a digit, but not as part of a word: \n, \x3d, %3D, =3D, a colour code.
_ESCAPE = re.compile(
    rb"(?:\\(?:[a-z]|[0-7]{1,3}|x\w\w|u\w{4})|[%=](?:25)*[0-9A-Fa-f]{2}|`[nrt]|%s"
    rb"|(?:\[[0-9;?]*|\x1b\()[A-Za-z])\Z"
)
_MARKER = re.compile(rb"(?m)^(?:(<{7,})|(={7,})|(>{7,}))(?: ([^\r\n]*))?\r?$")
_GIT_LABEL = re.compile(rb"HEAD|Updated upstream|Stashed changes|[0-9a-f]{7,}\b.*|[\w.-]+/\S+")


def judge_name(path: str) -> GuardViolation | None:
    name = PurePosixPath(path.lower())
    if path.startswith(f"{ATTACHMENTS_FOLDER}/"):
        return GuardViolation("attachment", "a file that was attached to the task")
    if _is_sample(path) or name.suffix in _ENCRYPTED_SUFFIXES:
        return None
    if name.name == ".env" or (name.name[:5] == ".env." and name.suffix not in _SOURCE_SUFFIXES):
        return GuardViolation("env_file", "an environment file")
    if _CREDENTIAL_FILE.search(path.lower()):
        return GuardViolation("credential_file", "a credential file")
    return None


def judge_content(path: str, content: bytes) -> list[GuardViolation]:
    # Only a BOM is believed, or a key could hide in a binary file that starts like UTF-16.
    if (encoding := json.detect_encoding(content)) in ("utf-8-sig", "utf-16", "utf-32"):
        content = content.decode(encoding, errors="replace").encode()
    found = [("key", what, match) for what, match in _keys(content)]
    for name, pattern in _LOGINS.items():
        if f"/{path}".endswith(f"/{name}"):
            found += [("credential_file", "a login", m) for m in re.finditer(pattern, content)]
    if not found and not _is_sample(path):
        found += [("credential_file", "a secret", m) for m in secret_settings(path, content)]
    if b"\0" not in content[:8000]:
        found += [("conflict_marker", "a conflict marker", m) for m in _markers(content)]
    findings, line, position = [], 1, 0
    for kind, what, match in sorted(found, key=lambda each: each[2].start()):
        line += content.count(b"\n", position, match.start())
        position = match.start()
        findings.append(GuardViolation(kind, what, line, b"".join(match[0].split())))
    return findings


def _is_sample(path: str) -> bool:
    return not _SAMPLE_WORDS.isdisjoint(re.split(r"[._-]", PurePosixPath(path.lower()).name))


def _keys(content: bytes) -> Iterator[tuple[str, re.Match[bytes]]]:
    if b"PRIVATE KEY" in content or b"PuTTY-User" in content:
        for match in _PRIVATE_KEY.finditer(content):
            yield "a private key", match
    for what, pattern in _KEYS:
        for match in pattern.finditer(content):
            # Any long enough run of base64 has something like a key inside it.
            before = content[max(0, match.start() - 40) : match.start()]
            inside_word = before[-1:].isalnum() and not _ESCAPE.search(before)
            if not inside_word and not is_placeholder(match[0]):
                yield what, match
    for match in _ENCODED_PEM.finditer(content):
        if _PRIVATE_KEY.match(base64.b64decode(match[0])):
            yield "a private key", match
    if b"ecret" in content or b"ECRET" in content:
        for match in _AWS_SECRET.finditer(content):
            if not is_placeholder(match[0][-40:]):
                yield "an AWS secret key", match


def _markers(content: bytes) -> Iterator[re.Match[bytes]]:
    """Find the conflict markers: a whole conflict, or one end with a label that git would write."""
    if b"<<<<<<<" not in content and b">>>>>>>" not in content:
        return
    opening, divided = None, False
    for match in _MARKER.finditer(content):
        opens, divides, closes, label = match.groups()
        if divides:
            divided = divided or (opening is not None and len(divides) == len(opening[1]))
        elif label and len(opens or closes) == 7 and _GIT_LABEL.fullmatch(label):
            yield match
        elif closes and opening and divided and len(closes) == len(opening[1]):
            yield opening
        if not divides:
            opening, divided = match if opens else None, False
