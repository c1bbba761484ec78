"""Every command and where it lives. Only the one that runs is imported."""

SECTIONS: dict[str, dict[str, str]] = {
    "Hand out work": {
        "sling": "Give a task to a new polecat.",
        "swarm": "Sling a batch of tasks and follow it.",
        "task": "List, show, cancel or retry tasks.",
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
        "costs": "Tokens by polecat, task and rig.",
    },
    "Step in": {
        "polecat": "List, attach to, hold or remove polecats.",
        "nudge": "Send a line to an agent, or wake a daemon.",
        "broadcast": "Nudge every polecat.",
        "mail": "Send and read mail.",
        "mq": "The merge queue.",
        "salvage": "Unsaved work from removed sandboxes.",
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
        "rig": "Add, park or remove repositories.",
        "config": "Read and change settings.",
        "up": "Start the daemons.",
        "down": "Stop the daemons.",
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
    "sling": "Setting up",
    "swarm create": "Creating the swarm",
    "task retry": "Setting up",
    "polecat nuke": "Salvaging and removing",
    "up": "Starting",
    "down": "Stopping",
    "wait": "Waiting",
    "doctor": "Checking",
}

# Each module has a click command in a variable named after the path: `mail mark-read` is
# `mail_mark_read`.
_MODULES = {
    "gastown._commands.install": "install",
    "gastown._commands.config": "config set, config get, config unset, config list",
    "gastown._commands.mail": "mail send, mail inbox, mail check",
    "gastown._commands.mailbox": "mail read, mail reply, mail mark-read, mail archive, mail delete",
    "gastown._commands.completion": "completion",
    "polecat._commands.sling": "sling",
    "polecat._commands.task": "task list, task show, task cancel, task retry",
    "polecat._commands.agent": "prime, hook, done",
    "polecat._commands.lifeline": "handoff, escalate",
    "polecat._commands.signal": "agent-signal",
    "polecat._commands.costs": "costs",
    "polecat._commands.talk": "nudge, broadcast, peek, polecat attach",
    "witness._commands.polecats": "polecat list, polecat status, polecat stale",
    "polecat._commands.hold": "polecat hold, polecat release",
    "polecat._commands.removal": "polecat nuke, polecat gc, polecat git-state, "
    "polecat check-recovery",
    "polecat._commands.salvage": "salvage list, salvage show, salvage restore",
    "witness._commands.daemon": "witness start, witness stop, witness restart, witness status, "
    "witness attach, witness patrol",
    "witness._commands.swarm": "swarm create, swarm status, swarm list",
    "witness.verify._commands": "verify, witness verify, witness verdicts",
    "refinery.queue._daemon_commands": "refinery start, refinery stop, refinery restart, "
    "refinery status, refinery attach",
    "refinery.queue._commands": "mq list, mq status, mq submit, mq retry, mq reject, mq approve",
    "refinery.loop._commands": "loop init, loop run, loop resume, loop status, loop report",
    "deacon._commands.daemon": "deacon start, deacon stop, deacon restart, deacon status, "
    "deacon attach, deacon run",
    "deacon._commands.town": "up, down",
    "deacon._commands.rig": "rig add, rig list, rig status, rig remove, rig park, rig unpark",
    "deacon._commands.estop": "estop, thaw",
    "deacon.views._status_command": "status",
    "deacon.views._dash_command": "dash",
    "deacon.views._history_commands": "why, feed",
    "deacon.views._wait_command": "wait",
    "deacon.views._doctor_command": "doctor",
    "deacon.views._demo_command": "demo",
}

COMMANDS = {path: module for module, paths in _MODULES.items() for path in paths.split(", ")}
