"""Starts the real Gitea that `make test-forge` installs, on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.waiting import until

PROGRAM = Path(__file__).parents[3] / ".forge/bin/gitea"
ADMIN = "keeper"
_SETTINGS = """\
WORK_PATH = {folder}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 3
[picture]
DISABLE_GRAVATAR = true
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Server:
    def __init__(self, url):
        self.url = url
        self.tokens = {}
        self._client = httpx.Client(
            trust_env=False, timeout=120, limits=httpx.Limits(max_keepalive_connections=0)
        )

    def request(self, method, path, **options):
        return self._client.request(method, self.url + path, **options)

    def api(self, login, method, path, body=None, **query):
        headers = {"Authorization": f"token {self.tokens[login]}"}
        reply = self.request(method, f"/api/v1{path}", json=body, params=query, headers=headers)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def account(self, login):
        if login not in self.tokens:
            password = secrets.token_hex(12)
            person = {"username": login, "email": f"{login}@example.invalid", "password": password}
            self.api(ADMIN, "POST", "/admin/users", person | {"must_change_password": False})
            wanted, path = {"name": "tests", "scopes": ["all"]}, f"/api/v1/users/{login}/tokens"
            made = self.request("POST", path, json=wanted, auth=(login, password))
            self.tokens[login] = made.json()["sha1"]

    def is_up(self):
        try:
            return self.request("GET", "/api/healthz").is_success
        except httpx.TransportError:
            return False


@contextmanager
def running(folder, server_class):
    """It has a HOME of its own, so it outlives the test that happens to start it."""
    folder.mkdir(parents=True, exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "app.ini").write_text(_SETTINGS.format(folder=folder, port=port))
    git = Path(shutil.which("git")).resolve().parent
    env = {"HOME": str(folder), "USER": "gitea", "PATH": f"{git}{os.pathsep}{os.defpath}"}
    command, where = [PROGRAM, "--config", folder / "app.ini"], {"env": env, "cwd": folder}

    def run(*words):
        done = subprocess.run([*command, *words], capture_output=True, timeout=300, **where)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.decode()

    server = server_class(f"http://127.0.0.1:{port}")
    run("migrate")
    person = (f"--username={ADMIN}", f"--email={ADMIN}@example.invalid", "--random-password")
    run("admin", "user", "create", "--admin", "--must-change-password=false", *person)
    made = run("admin", "user", "generate-access-token", person[0], "--scopes=all", "--raw")
    server.tokens[ADMIN] = made.split()[-1]
    with (
        (folder / "output").open("w") as log,
        subprocess.Popen([*command, "web"], stdout=log, stderr=log, **where) as process,
    ):
        try:
            until(lambda: process.poll() is not None or server.is_up(), 120)
            assert process.poll() is None, (folder / "output").read_text()
            yield server
        finally:
            process.kill()
