"""Real git repositories for tests."""

import subprocess


def git(where, *args, check=True):
    done = subprocess.run(["git", "-C", where, *args], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0 or not check, f"git {args}: {done.stderr}"
    return done.stdout.strip()


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def commit(checkout, files, message="Change files"):
    write(checkout, files)
    git(checkout, "add", "--all")
    git(checkout, "commit", "-q", "-m", message)
    return git(checkout, "rev-parse", "HEAD")


def make_checkout(path, files=None, branch="main"):
    path.mkdir(parents=True)
    git(path, "init", "-q", "-b", branch)
    commit(path, files or {"README.md": "A project.\n"}, "Start")
    return path


def make_remote(path, files=None, branch="main"):
    """A bare repository with one commit. The checkout that made it is beside it, as `.seed`."""
    seed = make_checkout(path.with_suffix(".seed"), files, branch)
    git(path.parent, "clone", "-q", "--bare", seed, path)
    git(seed, "remote", "add", "origin", path)
    return path
