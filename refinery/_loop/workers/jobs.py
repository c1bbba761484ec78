"""The job ids that mark a loop's processes, so that another process can end them."""

from gastown._core.system.user_commands import end_job

MOST_PARTS = 3


def part_job(job_id: str, number: int) -> str:
    return f"{job_id}-{number}"


def end_workers(job_id: str) -> None:
    """End a loop's worker or command, and its parallel workers."""
    for job in (job_id, *(part_job(job_id, number) for number in range(MOST_PARTS))):
        end_job(job)
