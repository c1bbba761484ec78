"""A town whose set-up is cached, with a shell script in place of a package manager."""

from pathlib import Path

from polecat._warm.entries import cache_of, entries_in
from polecat._warm.spares import make_spares
from tests.support.repos import commit, git

INSTALL = """
echo "$PWD" >> "$HOME/installs"; echo "Installing $(cat deps.lock)"
[ ! -e "$HOME/hold" ] || { touch "$HOME/held"; while [ -e "$HOME/hold" ]; do sleep 0.05; done; }
mkdir -p deps/bin; cp deps.lock deps/library
echo "exec $PWD/deps/library" > deps/bin/tool; chmod 555 deps/bin/tool; ln -s "$PWD/src" deps/link
"""


class WarmTown:
    def __init__(self, town):
        self.town, self.cache = town, cache_of(town.town, town.rig)
        self.push({"deps.lock": "one", "install.sh": INSTALL, ".gitignore": "deps/\n"})
        town.set(polecat__setup_command="sh -e install.sh", polecat__setup_inputs="*.lock")

    def push(self, files, branch="main"):
        seed = self.town.origin.with_suffix(".seed")
        made = commit(seed, files)
        git(seed, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        return made

    def sling(self, *flags):
        return Path(self.town.sling("exec sleep 1000", *flags)["clone_path"])

    @property
    def installs(self):
        """The folder of each run of the set-up command."""
        file = self.town.home / "installs"
        return list(map(Path, file.read_text().splitlines())) if file.exists() else []

    @property
    def entries(self):
        return entries_in(self.cache)

    def make_spare(self):
        make_spares(self.cache, 0)
        return self.entries[0].path / "spare/files"

    @staticmethod
    def assert_ready(sandbox, library="one"):
        assert (sandbox / "deps/library").read_text() == library
        assert (sandbox / "deps/bin/tool").read_text() == f"exec {sandbox}/deps/library\n"
        assert (sandbox / "deps/bin/tool").stat().st_mode & 0o777 == 0o555
        assert (sandbox / "deps/link").readlink() == sandbox / "src"
        assert git(sandbox, "status", "--porcelain") == ""
