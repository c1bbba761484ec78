"""Defining, running, resuming and looking at loops."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from gastown._core.caller import Caller
from gastown._core.console.text import checked, one_line, plural, read_saved
from gastown._core.daemon.control import boot
from gastown._core.errors import Conflict, Forbidden, GtError, NotFound
from gastown._core.rigs.detect_commands import detect_commands
from gastown._core.rigs.local_settings import settings_here
from gastown._core.settings.load import load_settings
from gastown._core.settings.schema import Settings
from gastown._core.system.git import describe_commit, uncommitted_files
from gastown.api._areas.loops import (
    MOST_APPROACHES,
    PROGRESS,
    TEMPLATES,
    InitLoop,
    ListLoops,
    LoopDetails,
    LoopInfo,
    LoopStatus,
    ResumeLoop,
    RunLoop,
    SaveLesson,
    SaveLessons,
    ShowLoop,
    StopLoop,
)
from polecat._slinging.first_run import town_and_rig
from refinery._gates.gates import guard_gate
from refinery._loop import init, lessons
from refinery._loop.definition.parse import parse_definition
from refinery._loop.loop import Loop, listed
from refinery._loop.report import loop_details, loop_info
from refinery._loop.resume import prepare_to_resume
from refinery._loop.rig.link import RigLink
from refinery._loop.start import DEFAULT_FILE, Agents, find_loop_file, new_loop, starting_commit
from refinery._loop.state import State, Step
from refinery._loop.stop import loop_to_stop, stop
from refinery._loop.store import Store
from refinery._loop.trees import Trees
from refinery._loop.workers.planning import Planners
from refinery._loop.workers.run import Workers
from refinery._run_loop import await_start, run_or_detach


def init_loop(caller: Caller, request: InitLoop) -> str:
    template, brainstorm = request.template, request.brainstorm
    if template not in (None, *TEMPLATES):
        raise GtError(f"cannot use the template '{template}'", f"Use {' or '.join(TEMPLATES)}.")
    if brainstorm is not None and not 1 <= brainstorm <= MOST_APPROACHES:
        raise GtError(
            f"cannot brainstorm {brainstorm} approaches", f"Ask for 1 to {MOST_APPROACHES}."
        )
    store, settings = Store.of(caller), settings_here(caller)
    path = Path(request.file or (store.checkout / PROGRESS if request.milestones else DEFAULT_FILE))
    if (caller.folder / path).exists() and not request.force:
        raise Conflict(f"cannot write {path}: it exists", "Name another file, or give --force.")
    interview = init.Interview(caller.listener, take_defaults=request.yes)
    head = starting_commit(store.checkout, None, include_dirty=False)
    planners = _planners(caller, request, store, settings, head)

    def choose_approach(goal: str) -> str:
        if not (brainstorm and planners):
            return ""
        return init.pick_approach(interview, planners.approaches(goal, brainstorm))

    given = {"goal": request.goal, "modify": request.modify, "run": request.run}
    if request.milestones:
        text = init.plan_milestones(interview, request.goal, planners)
    elif template and request.yes and not (brainstorm or any(given.values())):
        text = init.template_text(template)
    else:
        tests = settings.refinery.test_command or detect_commands(store.checkout, head).test
        text = init.define(
            interview,
            given,
            template=template,
            files=Trees(store.checkout).files(head),
            has_tests=bool(tests),
            choose_approach=choose_approach,
        )
    interview.write_if_approved(caller.folder, path, text)
    return str(path)


def run_loop(caller: Caller, request: RunLoop) -> LoopDetails:
    if request.file and request.task is not None:
        raise GtError("cannot use both a loop file and --task", "Give one.")
    store = Store.of(caller)
    file = find_loop_file(store, caller.folder, request.file) if request.task is None else None
    start = starting_commit(store.checkout, request.base, include_dirty=request.include_dirty)
    task = checked(request.task or "", "--task")
    agents = Agents(request.agent, request.agent_command, request.comparator_command)

    def check(settings: Settings) -> None:
        if file:
            parse_definition(read_saved(caller.folder / file), str(file))
        agents.resolved(caller, store, settings, start)

    link = _link(caller, check, needed=request.detach or request.submit)
    settings = settings_here(caller)
    state = new_loop(caller, store, settings, agents, start, file=file, task=task)
    state.setup.detach, state.setup.submit = request.detach, request.submit
    if request.yes or task:
        state.step = Step.BASELINE
    for warning in _opening_warnings(request, store, settings, state):
        caller.listener.warn(warning)
    with store.holding(state.id):
        loop = Loop(state, store, settings, caller, link)
        loop.save()
        handed_over = _run(loop)
    return _outcome(loop, handed_over)


def resume_loop(caller: Caller, request: ResumeLoop) -> LoopDetails:
    if request.iterations is not None and request.iterations < 1:
        raise GtError(f"cannot allow {request.iterations} more rounds", "Allow at least 1.")
    store, settings = Store.of(caller), settings_here(caller)
    loop_id = store.find(request.name, unfinished_first=not request.iterations).id
    with store.holding(loop_id):
        state = store.load(loop_id)
        setup = state.setup
        if store.checkout == Path(setup.worktree):  # That folder is removed when the loop ends.
            store = replace(store, checkout=Path(setup.checkout))
        agents = Agents(request.agent, request.agent_command, request.comparator_command)
        if agents != Agents():
            if not (agents.agent or agents.agent_command):
                agents = replace(agents, agent=setup.agent, agent_command=setup.agent_command)
            agents = agents.resolved(caller, store, settings, setup.start)
            setup.agent, setup.agent_command = agents.agent, agents.agent_command
            setup.comparator_command = agents.comparator_command or setup.comparator_command
        if request.yes and state.step is Step.APPROVE:
            state.step, state.question = Step.BASELINE, None
        setup.detach = setup.detach if request.detach is None else request.detach
        setup.submit = setup.submit if request.submit is None else request.submit
        is_over = state.step is Step.FINISHED and not (request.iterations or request.submit)
        needed = (setup.detach or setup.submit) and not is_over
        link = _link(caller._replace(folder=store.checkout), lambda _: None, needed=needed)
        loop = Loop(state, store, settings, caller, link)
        answer = None if request.answer is None else checked(request.answer, "--answer")
        prepare_to_resume(loop, answer, request.iterations)
        handed_over = _run(loop)
    return _outcome(loop, handed_over)


def stop_loop(caller: Caller, request: StopLoop) -> LoopDetails:
    store = Store.of(caller)
    state = loop_to_stop(store, request.name)
    stop(caller, store, state)
    return _details(store, state.id)


def list_loops(caller: Caller, request: ListLoops) -> list[LoopInfo]:
    store = Store.of(caller)
    return [loop_info(store.load(each), running=store.is_running(each)) for each in store.ids()]


def loop_status(caller: Caller, request: LoopStatus) -> LoopDetails | None:
    store = Store.of(caller)
    return _details(store, request.name) if request.name or store.ids() else None


def show_loop(caller: Caller, request: ShowLoop) -> LoopDetails:
    return _details(Store.of(caller), request.name)


def save_lessons(caller: Caller, request: SaveLessons) -> LoopDetails:
    store = Store.of(caller)
    state = store.find(request.name)
    offers = lessons.offers(store, state)
    for offer in offers:
        path = lessons.save_lesson(store, state, offer["lesson"], everywhere=offer["everywhere"])
        offer["saved_in"] = str(path)
    return loop_details(store, state, offers, running=store.is_running(state.id))


def save_lesson(caller: Caller, request: SaveLesson) -> str:
    store = Store.of(caller._replace(folder=caller.folder / request.checkout))
    loop_id = store.find(request.name).id
    with store.holding(loop_id):
        state = store.load(loop_id)
        if request.lesson not in state.lessons:
            raise NotFound(
                f"cannot save the lesson: loop {loop_id} does not offer it",
                f"`gt loop report {loop_id}` shows what it offers.",
            )
        return str(lessons.save_lesson(store, state, request.lesson, everywhere=request.everywhere))


def _planners(
    caller: Caller, request: InitLoop, store: Store, settings: Settings, head: str
) -> Planners | None:
    """Choose the agent that helps to plan. Milestones can be drafted without one."""
    if not (request.brainstorm or request.milestones):
        return None
    try:
        agents = Agents(request.agent, request.agent_command).resolved(
            caller, store, settings, head
        )
    except GtError as error:
        if request.brainstorm or request.agent or request.agent_command:
            raise
        caller.listener.warn(f"The draft will have only your own steps ({error.message}).")
        return None
    workers, env = Workers(agents.agent, agents.agent_command, settings), caller.env
    if link := RigLink.find(caller):
        workers = replace(workers, spend=partial(link.spend, "(planning)"))
        env = {**env, **link.variables}
    return Planners(store, workers, head, env)


def _opening_warnings(
    request: RunLoop, store: Store, settings: Settings, state: State
) -> list[str]:
    """Say what a one-shot task will do, and what becomes of the caller's uncommitted files."""
    checkout, setup, warnings = store.checkout, state.setup, []
    if request.task:
        test = f", run `{setup.run}`" if setup.run else ""
        origin = one_line(describe_commit(checkout, setup.start), 40)
        warnings.append(
            f"Plan: from {origin}, make the change{test}, verify, commit to {setup.branch}."
        )
    if request.include_dirty:
        found = guard_gate(checkout, "HEAD", setup.start, settings)
        if found.stops:
            warnings.append(
                f"Take care before you merge: among your uncommitted files, {found.summary}."
            )
    elif not request.base:
        left_out = [path for path in uncommitted_files(checkout) if path not in state.scope.locked]
        if left_out:
            count = plural(len(left_out), "uncommitted file")
            warnings.append(
                f"It leaves out {count} ({listed(left_out, 3)}); --include-dirty takes them in."
            )
    return warnings


def _link(caller: Caller, check: Callable[[Settings], object], *, needed: bool) -> RigLink | None:
    """Find the caller's rig. If one is `needed`, make it as `gt sling` would, and start it."""
    if not needed:
        return RigLink.find(caller)
    if caller.speaks_for_polecat:
        raise Forbidden(
            "cannot detach or submit a loop from a polecat",
            "Run it without those flags, merge its branch, and finish with `gt done`.",
        )
    town, rig = town_and_rig(caller, None, check)
    check(load_settings(town, rig.name))
    boot(town, rig.name)
    return RigLink(town, rig.name)


def _run(loop: Loop) -> bool:
    try:
        return run_or_detach(loop)
    except KeyboardInterrupt:
        hint = f"`gt loop resume {loop.state.id}` goes on from here."
        raise GtError("interrupted", hint) from None


def _outcome(loop: Loop, handed_over: bool) -> LoopDetails:
    store, state = loop.store, loop.state
    if handed_over:
        await_start(loop)
    return loop_details(store, state, lessons.offers(store, state), running=handed_over)


def _details(store: Store, name: str | None) -> LoopDetails:
    state = store.find(name)
    offers = lessons.offers(store, state)
    return loop_details(store, state, offers, running=store.is_running(state.id))
