"""Every command and where it lives. Only the one that runs is imported."""

SECTIONS: dict[str, dict[str, str]] = {
    "Hand out work": {
        "sling": "Give a task to a new polecat.",
        "swarm": "Sling a batch of tasks and follow it.",
        "task": "List, show, edit, cancel, retry or revert tasks.",
        "schedule": "Sling a task at set times.",
        "wait": "Wait until a task or swarm has ended.",
        "loop": "Improve a change round by round.",
        "verify": "Check a change against what you asked for.",
    },
    "See what is going on": {
        "status": "What needs you, then the whole town.",
        "dash": "The live dashboard.",
        "why": "The story of a polecat or task.",
        "feed": "What happened, in order.",
        "peek": "A polecat's screen.",
        "costs": "Tokens by task, and an estimate of their price.",
    },
    "Step in": {
        "review": "Read each held change, and approve it or send it back.",
        "answer": "Allow or deny what a polecat's dialog asks.",
        "polecat": "List, attach to, hold or remove polecats.",
        "nudge": "Send a line to an agent, or wake a daemon.",
        "broadcast": "Nudge every polecat.",
        "mail": "Send and read mail.",
        "mq": "The merge queue.",
        "salvage": "Unsaved work from removed sandboxes.",
        "limit": "List or clear agents' usage limits.",
        "estop": "Freeze every agent and the queue.",
        "thaw": "Release what estop froze.",
    },
    "For agents": {
        "prime": "Print your instructions.",
        "hook": "Print your task.",
        "done": "Push your work and queue it for merging.",
        "handoff": "Pass the task to a fresh agent.",
        "escalate": "Ask the person for help.",
    },
    "Run the town": {
        "install": "Make a town.",
        "rig": "Add, change, park or remove repositories.",
        "config": "Read and change settings.",
        "up": "Start the daemons.",
        "down": "Stop the daemons.",
        "service": "Start the town at login, by systemd or launchd.",
        "witness": "The daemon that watches a rig's polecats.",
        "refinery": "The daemon that merges a rig's work.",
        "deacon": "The daemon that keeps the others alive.",
        "doctor": "Check the town, and mend what is safe to mend.",
        "demo": "Watch scripted agents in a throwaway town.",
        "completion": "Print shell completion for bash, zsh or fish.",
    },
}

ALIASES = {"convoy": "swarm"}

# What a terminal shows while one of these takes its time.
SLOW = {
    "rig add": "Cloning",
    "rig set": "Checking",
    "sling": "Setting up",
    "swarm create": "Creating the swarm",
    "task retry": "Setting up",
    "task revert": "Reverting",
    "swarm cancel": "Salvaging and removing",
    "polecat nuke": "Salvaging and removing",
    "up": "Starting",
    "down": "Stopping",
    "wait": "Waiting",
    "doctor": "Checking",
}

# Each module of `commands` has a click command in a variable named after the path:
# `mail mark-read` is `mail_mark_read`.
_MODULES = {
    "install": "install",
    "config": "config set, config get, config unset, config list",
    "mail": "mail send, mail inbox, mail check",
    "mailbox": "mail read, mail reply, mail mark-read, mail archive, mail delete",
    "completion": "completion",
    "sling": "sling",
    "task": "task list, task show, task edit, task cancel, task retry, task revert",
    "prime": "prime, hook",
    "agent": "done, handoff, escalate",
    "agent_signal": "agent-signal",
    "costs": "costs",
    "limit": "limit list, limit clear",
    "nudge": "nudge, broadcast, peek, polecat attach",
    "answer": "answer",
    "polecat": "polecat list, polecat status, polecat stale",
    "polecat_hold": "polecat hold, polecat release",
    "polecat_removal": "polecat nuke, polecat gc, polecat git-state, polecat check-recovery",
    "salvage": "salvage list, salvage show, salvage restore",
    "witness": "witness start, witness stop, witness restart, witness status, witness attach",
    "patrol": "witness patrol",
    "swarm": "swarm create, swarm status, swarm list, swarm cancel",
    "verify": "verify, witness verify, witness verdicts",
    "refinery": "refinery start, refinery stop, refinery restart, refinery status, refinery attach",
    "mq": "mq list, mq status, mq submit, mq retry, mq reject, mq approve",
    "mq_try": "mq try, mq tries",
    "review": "review",
    "loop": "loop init, loop run, loop resume, loop stop, loop status, loop report",
    "deacon": "deacon start, deacon stop, deacon restart, deacon status, deacon attach, deacon run",
    "town": "up, down",
    "service": "service install, service remove",
    "rig": "rig add, rig set, rig list, rig status, rig remove, rig park, rig unpark",
    "estop": "estop, thaw",
    "status": "status",
    "dash": "dash",
    "history": "why, feed",
    "wait": "wait",
    "schedule": "schedule add, schedule list, schedule remove",
    "doctor": "doctor",
    "demo": "demo",
}

COMMANDS = {
    path: f"gastown._cli.commands.{module}"
    for module, paths in _MODULES.items()
    for path in paths.split(", ")
}
