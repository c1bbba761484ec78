"""Settings for the Witness, the Deacon and the polecats that they watch."""

from pydantic import Field

from gastown._core.settings.types import (
    AgentNames,
    BranchPrefix,
    Count,
    Duration,
    Positive,
    ProjectGlobs,
    Section,
    Size,
    Text,
    Words,
)

_MINUTE, _HOUR, _DAY = 60.0, 3600.0, 86400.0


class WitnessSettings(Section):
    patrol_interval: Duration = Field(5 * _MINUTE, description="Time between patrols.")
    stall_threshold: Duration = Field(
        15 * _MINUTE, description="A polecat with no progress for this long is stalled."
    )
    nudge_timeout: Duration = Field(5 * _MINUTE, description="How long a nudge has to take effect.")
    max_nudges: Count = Field(2, description="Nudges before a stalled polecat is escalated.")
    zombie_threshold: Duration = Field(
        30 * _MINUTE, description="A polecat dead for this long is salvaged and removed."
    )
    busy_ceiling: Duration = Field(
        _HOUR, description="How long output, CPU or a running tool alone can hold off a stall."
    )
    wakeup_ceiling: Duration = Field(
        2 * _HOUR, description="How long wake-ups that an agent schedules can hold off a stall."
    )
    max_restarts: Count = Field(
        2, description="Restarts of an agent that ends without `gt done`, or that hangs."
    )
    max_reminders: Count = Field(
        2, description="Reminders to an agent that ends its turn without `gt done`."
    )
    max_handoffs: Positive = Field(3, description="Handoffs in a row with no change to the work.")
    handoff_percent: Count = Field(
        80, le=100, description="Ask for a handoff at this share of the context window. 0: never."
    )
    limit_ceiling: Duration = Field(
        6 * _HOUR, description="The longest wait at a usage limit, for an agent or the verifier."
    )
    observe_only: bool = Field(False, description="Report, but nudge, restart and remove nothing.")


class DeaconSettings(Section):
    patrol_interval: Duration = Field(5 * _MINUTE, description="Time between the Deacon's patrols.")
    missed_patrols: Positive = Field(
        3, description="A daemon that misses this many patrols is replaced."
    )
    max_attempts: Positive = Field(3, description="Polecats that may try one task.")
    history_retention: Duration = Field(
        30 * _DAY, description="How long handled mail, events and resolved alerts are kept."
    )
    backup_interval: Duration = Field(
        15 * _MINUTE, description="The least time between backups of the database."
    )


class PolecatSettings(Section):
    agent: Text = Field(
        "", description="An agent's name or a command line. Unset: the first known CLI on PATH."
    )
    fallback_agents: AgentNames = Field(
        (), description="The agents that take a task over, in this order, at a usage limit."
    )
    instructions: Text = Field(
        "", max_length=5000, description="Standing instructions, which each agent's brief includes."
    )
    max_running: Positive = Field(8, description="Polecats at once in a rig. Other tasks wait.")
    branch_prefix: BranchPrefix = Field(
        "polecat/", description="How the name of each polecat's branch starts."
    )
    setup_command: Text = Field(
        "", description="Makes a new worktree able to run. `rig add` picks it from the lock files."
    )
    setup_inputs: ProjectGlobs = Field(
        (), description="The files that your own set-up depends on. Its result is then cached."
    )
    setup_timeout: Duration = Field(
        30 * _MINUTE, description="The limit for the set-up and teardown commands."
    )
    teardown_command: Text = Field("", description="Runs in a sandbox before it is removed.")
    copy_files: Words = Field(
        (), description="Paths or globs, such as `.env`, copied from your checkout into worktrees."
    )
    hooks: bool = Field(
        True, description="Whether your checkout's git hooks apply in sandboxes and in the gate."
    )
    memory_ceiling: Size = Field(
        0, description="End an agent whose process tree uses more memory than this. 0: no limit."
    )
    min_free_disk: Size = Field(1 << 29, description="Start no polecat with less disk space free.")
    token_budget: Count = Field(
        0, description="Tokens that a task may use before its agent is stopped. 0: no limit."
    )


class NotifySettings(Section):
    command: Text = Field(
        "", description="Runs for whatever needs you, with one line of JSON on stdin."
    )
    timeout: Duration = Field(30.0, description="The limit for that command.")
