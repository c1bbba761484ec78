import pytest

from gastown._tmux import client, sessions
from gastown._town import Town
from tests.support.waiting import until


@pytest.fixture
def town(tmp):
    town = Town(tmp / "a town #{pid}")
    town.state.mkdir(parents=True)
    return town


def start(town, name, script):
    sessions.ensure_server(town)
    pid = sessions.start_session(town, name, ["/bin/sh", "-c", script], name)
    pane = find(town, name)
    assert pane.pid == pid
    return pane


def find(town, tag):
    return next(pane for pane in client.list_panes(town) if pane.tag == tag)


def test_no_server_differs_from_a_server_with_no_sessions(town):
    assert client.list_panes(town) is None
    sessions.ensure_server(town)
    assert client.list_panes(town) == []
    sessions.stop_server(town)
    assert client.list_panes(town) is None


def test_ending_a_session_spares_one_whose_name_starts_the_same(town):
    short, longer = start(town, "a", "cat"), start(town, "a2", "cat")
    sessions.end_session(town, short)
    sessions.end_session(town, short)
    assert [pane.id for pane in client.list_panes(town)] == [longer.id]


def test_a_pane_is_found_by_its_tag_even_in_a_renamed_session(town):
    first, second = start(town, "a", "cat"), start(town, "b", "cat")
    assert [pane.id for pane in client.list_panes(town, "b")] == [second.id]
    assert client.list_panes(town, "c") == []
    assert client.find_pane(town, "a", "a").id == first.id
    client.tmux(town, "rename-session", "-t", first.session_id, "mine")
    assert client.find_pane(town, "a", "a").id == first.id
    assert client.find_pane(town, "b", "c") is None


def test_one_capture_carries_on_past_a_missing_pane(town):
    gone, there = start(town, "a", "cat"), start(town, "b", "echo hello; cat")
    sessions.end_session(town, gone)
    until(lambda: "hello" in client.capture_screens(town, [gone, there])[there.id])
    assert gone.id not in client.capture_screens(town, [gone, there])


def test_screens_stay_apart_when_panes_change_size_after_they_were_listed(town):
    panes = [start(town, name, f"echo {name}; cat") for name in "abc"]
    until(lambda: all(text.strip() for text in client.capture_screens(town, panes).values()))
    client.tmux(town, "resize-window", "-t", panes[0].id, "-y", str(panes[0].height - 5))
    client.tmux(town, "resize-window", "-t", panes[1].id, "-y", str(panes[1].height + 5))
    screens = client.capture_screens(town, panes)
    assert [screens[pane.id].split("\n")[0] for pane in panes] == ["a", "b", "c"]


def test_pasting_into_a_dead_pane_fails_and_the_server_lives(town):
    pane = start(town, "a", "echo bye; exit 3")
    until(lambda: find(town, "a").dead)
    assert not client.paste(town, pane, "hello", bracketed=True)
    assert client.capture_history(town, find(town, "a"), 10) == "bye"


def test_a_persons_keys_mark_a_pane_and_ours_do_not(town):
    pane = start(town, "a", "cat")
    assert client.paste(town, pane, "-ours #{pid};", bracketed=True)
    assert client.press_enter(town, pane)
    until(lambda: client.look_again(town, pane)[1].count("-ours #{pid};") == 2)
    assert not find(town, "a").typed_in
    client.tmux(town, "send-keys", "-t", pane.id, "theirs")
    until(lambda: find(town, "a").typed_in)


def test_a_deep_town_keeps_its_socket_elsewhere(tmp):
    town = Town(tmp / ("deep" * 30))
    town.state.mkdir(parents=True)
    start(town, "a", "cat")
    assert client.socket_path(town).is_socket()
    sessions.stop_server(town)
    assert not client.socket_path(town).exists()
