"""The bare git repositories behind a stand-in."""

import os
import shutil
import subprocess
import tempfile

# A server outlives the test that started it, so it takes nothing from that test's environment.
_ENV = {
    "PATH": os.pathsep.join([os.path.dirname(shutil.which("git")), os.defpath]),
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Forge",
    "GIT_AUTHOR_EMAIL": "forge@example.invalid",
    "GIT_COMMITTER_NAME": "Forge",
    "GIT_COMMITTER_EMAIL": "forge@example.invalid",
}
_PROTECTION = """\
#!/bin/sh
while read old new ref; do
    if git config --get-all forge.protected | grep -qxF "$ref"; then
        echo "$ref is a protected branch" >&2
        exit 1
    fi
done
"""


def run_git(where, *args, check=True, env=None, stdin=None):
    done = subprocess.run(
        ["git", "-C", where, *args],
        capture_output=True,
        input=stdin,
        env=_ENV | (env or {}),
        timeout=60,
    )
    assert done.returncode == 0 or not check, f"git {args}: {done.stderr}"
    return done


class Bare:
    def __init__(self, path, copy_of):
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        run_git(path.parent, "clone", "-q", "--bare", copy_of, path)
        self.git("config", "http.receivepack", "true")
        self.default_branch = self.git("symbolic-ref", "--short", "HEAD")
        hook = path / "hooks" / "pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(_PROTECTION)
        hook.chmod(0o755)

    def git(self, *args):
        return run_git(self.path, *args).stdout.decode().strip()

    def branches(self):
        listed = self.git("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
        return dict(line.split() for line in listed.splitlines())

    def protect(self, branch):
        self.git("config", "--add", "forge.protected", f"refs/heads/{branch}")

    def contains(self, tip, commit):
        return not run_git(
            self.path, "merge-base", "--is-ancestor", commit, tip, check=False
        ).returncode

    def merged_tree(self, base, head):
        """Return None if they conflict."""
        done = run_git(self.path, "merge-tree", "--write-tree", base, head, check=False)
        return None if done.returncode else done.stdout.decode().split()[0]

    def combine(self, base, head, strategy, message):
        """Return the commit that the base branch would move to, or None if they conflict."""
        if strategy == "rebase":
            return self._rebased(base, head)
        if not (tree := self.merged_tree(base, head)):
            return None
        parents = {"merge": ["-p", base, "-p", head], "squash": ["-p", base]}[strategy]
        return self.git("commit-tree", *parents, "-m", message, tree)

    def _rebased(self, base, head):
        with tempfile.TemporaryDirectory(dir=self.path.parent) as work:
            self.git("worktree", "add", "-q", "--detach", work, head)
            failed = run_git(work, "rebase", "--force-rebase", base, check=False).returncode
            tip = run_git(work, "rev-parse", "HEAD").stdout.decode().strip()
        self.git("worktree", "prune")
        return None if failed else tip
