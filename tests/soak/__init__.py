"""A town at work under random faults, judged by a ledger that its agents keep."""
