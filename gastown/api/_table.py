"""For each module of `_areas`, the module that has the functions of its operations.

They are named and not imported, because most are in higher packages, and all are slow to load.
"""

FUNCTIONS = {
    # The town itself.
    "install": "gastown._operations.install",
    "settings": "gastown._operations.settings",
    "mail": "gastown._operations.mail",
    "mailbox": "gastown._operations.mailbox",
    "completion": "gastown._operations.completion",
    "daemons": "gastown._operations.daemons",
    # Tasks and polecats.
    "tasks": "polecat._operations.tasks",
    "swarms": "polecat._operations.swarms",
    "nudges": "polecat._operations.nudges",
    "dialogs": "polecat._operations.dialogs",
    "hold": "polecat._operations.hold",
    "removal": "polecat._operations.removal",
    "salvage": "polecat._operations.salvage",
    "costs": "polecat._operations.costs",
    "limits": "polecat._operations.limits",
    "briefing": "polecat._operations.briefing",
    "agent": "polecat._operations.agent",
    "signals": "polecat._operations.signals",
    "inspection": "polecat._operations.inspection",
    "tries": "polecat._operations.tries",
    # The Witness.
    "witness": "witness._operations.witness",
    "fleet": "witness._operations.fleet",
    "verify": "witness._operations.verify",
    # The Refinery.
    "refinery": "refinery._operations.refinery",
    "queue": "refinery._operations.queue",
    "reverts": "refinery._operations.reverts",
    "loops": "refinery._operations.loops",
    # Across all roles.
    "rigs": "deacon._operations.rigs",
    "town": "deacon._operations.town",
    "service": "deacon._operations.service",
    "schedules": "deacon._operations.schedules",
    "issues": "deacon._operations.issues",
    "doctor": "deacon._operations.doctor",
    "status": "deacon._operations.status",
    "history": "deacon._operations.history",
    "waiting": "deacon._operations.waiting",
    "dashboard": "deacon._operations.dashboard",
}
