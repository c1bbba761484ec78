"""Fetches pinned source packages and tools with the registries' own clients, into `.projects`."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CACHE = Path(__file__).parents[2] / ".projects"
_TOOLS = CACHE / "tools"
_UV, _PNPM = "uv==0.13.15", "pnpm@9.15.9"
_SHA256 = {
    "cachetools-5.5.2.tar.gz": "1a661caa9175d26759571b2e19580f9d6393969e5dfca11fdb1f947a23e640d4",
    "markupsafe-3.0.3.tar.gz": "722695808f4b6457b320fdc131280796bdceb04ab50fe1795cd540799ebe1698",
    "deep-is-0.1.4.tgz": "0c03aa83c6bf68e7c2cc2c5b5a2d732c1879e7711b08011b0bc48df10d10bf3c",
    "shell-quote-1.6.1.tgz": "dd4958df767fd1688d042456cec2bb605c6174d37326c88ae41c8013a23974c8",
    "array-map-0.0.0.tgz": "457e317fb4b7acb891eb8f99aa16518de11f71b29491f1de58df7284bc66bbd6",
    "jinja2-3.1.6.tar.gz": "0137fb05990d35f1275a587e9aee6d56da821fc83491a0fb838183be43f66d6d",
    "minimist-1.2.8.tgz": "350a76c115b393c19d24654834261e5dc9f0e8cc5e08f3937fa80140f3e4ce83",
    "jsmn_1.1.0.orig.tar.gz": "5f0913a10657fe7ec8d5794ccf00a01000e3e1f2f1e1f143c34a0f7b47edcb38",
}
# Taken before a test swaps in its own: fetching uses the developer's registry settings.
_MACHINE = dict(os.environ)
_NETWORK_WORDS = ("PROXY", "CERT", "CA_BUNDLE", "CAINFO")
_REGISTRY_PREFIXES = ("PIP_", "UV_INDEX", "UV_DEFAULT_INDEX", "NPM_CONFIG_")


def from_pypi(name, version, into):
    download = f"{sys.executable} -m pip download -q --no-deps --no-binary {name}"
    _unpack(f"{name}-{version}.tar.gz", f"{download} {name}=={version}", into)


def from_npm(name, version, into):
    _unpack(f"{name}-{version}.tgz", f"npm pack --silent {name}@{version}", into)


def from_debian(name, version, into):
    """Fetch the upstream tarball from this machine's Debian mirror, with apt state of our own."""
    if not shutil.which("apt-get"):
        pytest.skip("a Debian source package needs apt-get")
    script = f"""
        mkdir -p apt/lists/partial apt/none
        apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Label: Debian' |
            sort -u > apt/sources.list
        own="-o Dir::Etc::SourceList=$PWD/apt/sources.list -o Dir::Etc::SourceParts=$PWD/apt/none"
        own="$own -o Dir::State::Lists=$PWD/apt/lists -o Dir::Cache=$PWD/apt"
        apt-get $own -qq update
        apt-get $own -qq source --download-only --tar-only {name}
    """
    _unpack(f"{name}_{version}.orig.tar.gz", script, into)


def developers_machine(folder):
    """Return the variables of a shell that has the tools, and nothing of gt's own environment."""
    if not (_TOOLS / "bin/uv").exists():
        _run(f"{sys.executable} -m pip install -q --target {_TOOLS} {_UV}")
    if not (_TOOLS / "node_modules/.bin/pnpm").exists():
        _run(f"npm install --silent --no-package-lock --prefix {_TOOLS} {_PNPM}")
    programs = folder / "tools"
    found = {name: shutil.which(name, path=_MACHINE["PATH"]) for name in ("node", "npm", "npx")}
    found |= {"git-lfs": shutil.which("git-lfs", path=_MACHINE["PATH"])}
    found |= {"python3": os.path.realpath(sys.executable), "uv": _TOOLS / "bin/uv"}
    found |= {"pnpm": _TOOLS / "node_modules/.bin/pnpm"}
    for name, program in found.items():
        assert program, f"make test-projects needs {name}"
        (programs / name).unlink(missing_ok=True)
        (programs / name).symlink_to(program)
    own_venv = str(Path(sys.executable).parent)
    path = [entry for entry in os.environ["PATH"].split(os.pathsep) if entry != own_venv]
    return {
        name: value
        for name, value in _MACHINE.items()
        if name.upper().startswith(_REGISTRY_PREFIXES)
        or any(word in name.upper() for word in _NETWORK_WORDS)
    } | {
        "PATH": os.pathsep.join(path),
        "PIP_CACHE_DIR": str(CACHE / "pip"),
        "UV_CACHE_DIR": str(CACHE / "uv"),
        "npm_config_cache": str(CACHE / "npm"),
        "npm_config_audit": "false",
    }


def _unpack(name, fetch, into):
    archive = CACHE / name
    if not archive.exists():
        _run(fetch)
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == _SHA256[name], f"{archive} differs"
    into.mkdir(parents=True)
    subprocess.run(["tar", "xf", archive, "--strip-components=1"], cwd=into, check=True, timeout=60)


def _run(script):
    CACHE.mkdir(exist_ok=True)
    subprocess.run(["sh", "-ec", script], cwd=CACHE, env=_MACHINE, check=True, timeout=500)
