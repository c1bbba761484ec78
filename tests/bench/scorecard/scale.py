"""The Witness's thresholds in patrols, in the same proportions as its defaults."""

STALL, NUDGE_TIMEOUT, ZOMBIE, CEILING = 3, 1, 6, 12
LADDER = 3
"""From a stall to the removal: two nudges, then the escalation."""


def settings(patrol):
    patrols = {
        "patrol_interval": 1,
        "stall_threshold": STALL,
        "nudge_timeout": NUDGE_TIMEOUT,
        "zombie_threshold": ZOMBIE,
        "busy_ceiling": CEILING,
        "wakeup_ceiling": 2 * CEILING,
    }
    return {f"witness__{name}": f"{count * patrol:g}s" for name, count in patrols.items()}
