"""A nudge arrives once and whole, or its sender learns that it did not. It does no harm."""

import shlex
from ast import literal_eval

from tests.e2e.failures.scenes import (
    PATROL,
    STALL,
    WHEN_TOLD,
    actions,
    at_once,
    attached,
    go,
    pane,
    python,
    screen,
    sling_all,
    wait_shown,
)
from tests.support.cli import gt
from tests.support.town import LISTENER
from tests.support.waiting import until

FROM_MAYOR = "[gt from mayor] "
PROMPTING = python("import readline\nwhile True: hear(input('> '))")
EVERY_BYTE = "tty.setcbreak(0)\nprint({!r}, end='')\nwhile True: hear(repr(os.read(0, 99999)))"
INPUT_BOX = """
tty.setraw(0)
print('\\x1b[?2004h' * {bracketed} + '> ', end='')
{before}
text, last = '', 0
while True:
    keys, now = os.read(0, 99999), time.monotonic()
    for key in keys.decode().replace('\\x1b[200~', '').replace('\\x1b[201~', ''):
        if key == '\\r' and now - last > 0.1:
            hear(text)
            text = ''
            print('\\r\\n> ', end='')
        else:
            text += key
            print(key.replace('\\r', '\\r\\n'), end='')
        last = now
"""
"""As agent CLIs do, it takes an Enter that closely follows text for a newline."""

MENUS = {
    "yes-no": "Delete the branch? [y/N] ",
    "own-line": "Do you want to proceed? (y/n)\n",
    "default": "Apply the migration? [y/n] (n): ",
    "no-first": "Overwrite config.py? [N/y] ",
    "spelled": "Run the command? (Y)es/(N)o/(D)on't ask again [Yes]: ",
    "in-words": "Really quit? (y or n) ",
    "type-yes": "This drops the table. Type 'yes' to continue: ",
    "bare": "rm: remove write-protected regular file 'a.txt'? ",
    "ssh": "Are you sure you want to continue connecting (yes/no/[fingerprint])? ",
    "password": "[sudo] password for me: ",
    "pointer": "Do you want to proceed?\n❯ 1. Yes\n  2. No, and say why\n\nEsc to cancel\n",
    "select": "1) Allow once\n2) Allow always\n3) Deny\n#? ",
    "choice": "Which database?\n  1. staging\n  2. production\nEnter a number [1-2]: ",
    "arrows": "Do you trust the files in this folder?\n> Yes\n  No\n",
    "boxed": "╭────────────────────╮\n│ Allow edits? (y/n) │\n╰────────────────────╯\n",
}
NO_MENUS = {
    "plan": "My plan:\n1. Read the code\n2. Fix it\n",
    "answered": "Continue? [y/N] y\nInstalling\n",
    "musing": "Should I remove the cache? Let me look.\n",
    "unfinished": "Compiling the parser... ",
    "chat": "What next? ",
}


def nudge(name, text="Use the helper"):
    return gt("nudge", name, "-m", text, "--json", expect=None).json["result"]


def type_in(town, name, text):
    town.tmux("send-keys", "-t", pane(town, name), "-l", text)
    wait_shown(town, name, text)


def showing(town, screens):
    sling_all(town, **{name: python(EVERY_BYTE.format(text)) for name, text in screens.items()})
    for name, text in screens.items():
        wait_shown(town, name, text.split()[-1])


def test_half_a_sentence_stays_unchanged_and_unsent_and_the_nudge_follows_it_once(town):
    drafts = {
        "plain": (LISTENER, "please also"),
        "colon": (LISTENER, "do this first:"),
        "timer": (LISTENER, "wait 5 min and"),
        "dash": (LISTENER, "no - use the"),
        "readline": (PROMPTING, "in 5s try:"),
    }
    sling_all(town, **{name: body for name, (body, _) in drafts.items()})
    wait_shown(town, "readline", ">")
    for name, (_, draft) in drafts.items():
        type_in(town, name, draft)
    before = {name: screen(town, name) for name in drafts}

    assert {name: nudge(name) for name in drafts} == dict.fromkeys(drafts, "queued")
    assert actions(town, 0, STALL, PATROL) == {name: [] for name in drafts}
    assert {name: screen(town, name) for name in drafts} == before

    for name in drafts:
        town.tmux("send-keys", "-t", pane(town, name), "Enter")
        until(lambda name=name: town.heard(name))
    town.set(witness__stall_threshold="1d", witness__busy_ceiling="1d")
    until(lambda: town.patrol() and all(len(town.heard(name)) > 1 for name in drafts))
    town.patrol()
    for name, (_, draft) in drafts.items():
        assert town.heard(name) == [draft, FROM_MAYOR + "Use the helper"]


def test_a_draft_typed_at_an_attached_terminal_is_spared_after_the_person_has_left(town):
    drafts = {"lines": "give it 5 min, then:", "readline": "please also"}
    sling_all(town, lines=LISTENER, readline=PROMPTING)
    wait_shown(town, "readline", ">")
    for name, draft in drafts.items():
        with attached(town, name) as press:
            press(draft)
            wait_shown(town, name, draft)
            assert nudge(name, "One") == "queued"
        assert nudge(name, "Two") == "queued"

    assert actions(town, 0, STALL, PATROL) == {"lines": [], "readline": []}

    for name, draft in drafts.items():
        assert screen(town, name).strip().removeprefix("> ") == draft
        assert town.heard(name) == []
    assert len(town.alerts()) == len(drafts)


def test_an_agents_own_unfinished_line_is_no_draft_though_a_person_once_looked_in(town):
    town.sling(
        f"echo ready; {WHEN_TOLD}; printf 'Compiling the parser... '; {LISTENER}", "--name=a"
    )
    with attached(town, "a"):
        pass
    go(town)
    wait_shown(town, "a", "Compiling")

    nudge("a")

    assert "[gt" in screen(town, "a")
    assert until(lambda: town.heard("a")) == [FROM_MAYOR + "Use the helper"]


def test_an_open_menu_gets_no_bytes_and_the_mayor_is_told(town):
    showing(town, MENUS)

    states = {name: verdict.state for name, verdict in town.patrol().items()}
    assert states == dict.fromkeys(MENUS, "waiting")
    results = gt("broadcast", "yes", "--json").json
    assert actions(town, STALL, PATROL) == {name: [] for name in MENUS}

    assert {result["result"] for result in results} == {"queued"}
    assert [name for name in MENUS if town.heard(name)] == []
    told = {mail["subject"].split()[0]: mail["body"] for mail in town.mail()}
    assert len(town.mail()) == len(MENUS)
    for name, menu in MENUS.items():
        assert menu.strip("╭─╮\n").split("\n")[0].strip() in told[f"shop/{name}"]


def test_what_only_looks_like_a_menu_holds_no_nudge_back(town):
    showing(town, NO_MENUS)

    results = gt("broadcast", "Use the helper", "--json").json

    assert [result for result in results if result["result"] != "delivered"] == []


def test_the_echo_of_a_long_question_is_no_menu(town):
    town.sling(LISTENER, "--name=ash")
    question = "I have read the diff and the tests. " * 6 + "Is it ready? (yes/no)"

    nudge("ash", question)
    until(lambda: town.heard("ash"))

    assert town.patrol()["ash"].state == "working"
    nudge("ash", "Next")
    assert until(lambda: town.heard("ash")[1:], 20) == [FROM_MAYOR + "Next"]


def test_an_input_box_submits_a_nudge_once_even_in_a_narrow_pane(town):
    box, bracketed = (python(INPUT_BOX.format(bracketed=on, before="")) for on in (0, 1))
    sling_all(town, box=box, bracketed=bracketed, narrow=box, scrolled=box)
    names, text = ["box", "bracketed", "narrow", "scrolled"], "Read all of it. " * 30 + "Ready?"
    for name in names:
        wait_shown(town, name, ">")
    town.tmux("resize-window", "-t", pane(town, "narrow"), "-x", "20", "-y", "8")
    town.tmux("copy-mode", "-t", pane(town, "scrolled"))

    results = gt("broadcast", text, "--json").json

    assert {result["result"] for result in results} == {"delivered"}
    until(lambda: all(map(town.heard, names)))
    town.patrol()
    assert [town.heard(name) for name in names] == [[FROM_MAYOR + text]] * len(names)


def test_a_slow_agent_is_never_sent_a_second_copy_nor_said_to_have_submitted(town):
    until_enter = (
        "import fcntl, termios\n"
        "def unread(): return fcntl.ioctl(0, termios.FIONREAD, bytes(4))[0]\n"
        f"while unread() <= {len(FROM_MAYOR + 'Hello')}: time.sleep(0.05)"
    )
    sling_all(
        town,
        deaf=python(INPUT_BOX.format(bracketed=0, before="time.sleep(9999)")),
        late=python(INPUT_BOX.format(bracketed=0, before=until_enter)),
        lines=f"{WHEN_TOLD}; {LISTENER}",
    )
    wait_shown(town, "deaf", ">")
    wait_shown(town, "late", ">")

    results = gt("broadcast", "Hello", "--json", expect=1).json
    town.patrol()
    go(town)

    assert [result["result"] for result in results] == ["unconfirmed", "unconfirmed", "queued"]
    wait_shown(town, "late", "Hello")
    assert screen(town, "late").count("Hello") == 1
    assert until(lambda: town.heard("lines")) == [FROM_MAYOR + "Hello"]
    assert town.events("nudge_deferred") == []


def test_any_text_arrives_as_text(town):
    town.sling(LISTENER, "--name=ash")
    texts = ["!rm -rf x", "-l", "- mind the hooks", "-m is a flag", "--force it", "ls;", "C-c"]
    texts += ["Escape", "#{pane_id} $(id) `id` \\", "naïve 日本語"]

    for text in texts:
        gt("nudge", "ash", *(["--"] if text.startswith("-m") else []), text)

    until(lambda: len(town.heard("ash")) == len(texts))
    assert town.heard("ash") == [FROM_MAYOR + text for text in texts]


def test_control_characters_reach_no_agent(town):
    town.sling(python(EVERY_BYTE.format("ready")), "--name=ash")
    wait_shown(town, "ash", "ready")

    gt("nudge", "ash", "--stdin", stdin="a\x03b\x1b[201~c\x04d\x1ae\x7ff\rg\nh\ti\x15j\x9bk")

    until(lambda: "\\n" in "".join(town.heard("ash")))
    typed = b"".join(map(literal_eval, town.heard("ash"))).decode()
    assert typed[-1] == "\n" and typed[:-1].isprintable()
    assert set("abcdefghijk") <= set(typed.removeprefix(FROM_MAYOR))


def test_a_shell_that_is_the_agent_runs_none_of_a_nudge(town):
    town.sling(f"PS1={shlex.quote('ready$ ')} exec sh -i", "--name=ash")
    wait_shown(town, "ash", "ready$")

    nudge("ash", "touch ran\ntouch ran")

    wait_shown(town, "ash", "not found")
    assert not (town.town.sandbox("shop", "ash") / "ran").exists()


def test_ten_nudges_at_once_are_ten_whole_messages(town):
    town.sling(LISTENER, "--name=ash")
    texts = [f"Message {n}: " + f"word{n} " * 40 + "end" for n in range(10)]

    runs = at_once(*(("nudge", "ash", text) for text in texts))

    assert [run.code for run in runs] == [0] * 10
    until(lambda: len(town.heard("ash")) >= 10)
    assert sorted(town.heard("ash")) == [FROM_MAYOR + text for text in texts]


def test_the_witness_delivers_a_deferred_nudge_once_the_menu_closes_with_no_patrol_due(town):
    town.sling(f"printf 'Go on? [y/N] '; {WHEN_TOLD}; echo y; {LISTENER}", "--name=ash")
    wait_shown(town, "ash", "Go on?")
    gt("witness", "start")
    assert nudge("ash") == "queued"

    go(town)

    until(lambda: town.heard("ash"))
    gt("nudge", "shop/witness")
    assert town.heard("ash") == [FROM_MAYOR + "Use the helper"]
