"""Which steps to record. Steps count from 0, as PyTorch's profiler counts them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

GROUP = 5
LONGEST_WARM_UP = 20
# Ranks are up to a step apart, and the profiler needs another to warm up.
NOTICE_FOR_RANKS = 3


class Plan(NamedTuple):
    first: int
    light: int  # how many steps
    detailed: int

    @property
    def first_detailed(self) -> int:
        """One step lies between the two recordings.

        A range that the job opens around its step ends in that gap. If it ended during the next
        recording, PyTorch would write its end into the freed memory of the one before.
        """
        return self.first + self.light + 1


def median(times: Sequence[float]) -> float:
    return sorted(times)[len(times) // 2]


def has_warmed_up(times: Sequence[float]) -> bool:
    """Whether steps have stopped getting faster: the last five are within 10% of the five before.

    Fewer would be fooled by a job whose first few steps are all equally slow.
    """
    if len(times) < 2 * GROUP:
        return False
    return median(times[-GROUP:]) > 0.9 * median(times[-2 * GROUP : -GROUP])


def plan_from(first: int, seconds: float) -> Plan:
    """Ten steps show work that comes only now and then, but long steps make large traces."""

    def steps_in(budget: float, least: int) -> int:
        return max(least, min(10, int(budget / max(seconds, 1e-6))))

    return Plan(first, light=steps_in(5, least=5), detailed=steps_in(1, least=3))


def plan_of_range(steps: str) -> Plan:
    first, last = map(int, steps.split("-"))
    return Plan(first, light=last - first + 1, detailed=min(last - first + 1, 10))


def range_for_short_job(count: int) -> str | None:
    """The --steps that leave room for both recordings in a job of so many steps, late in it.

    None do under four steps, since step 0 may be over before the recorder knows of it.
    """
    length = max(1, min(5, (count - 2) // 3))
    first = count - 2 * length - 1
    return f"{first}-{first + length - 1}" if first > 0 else None


def range_for_details_of(step: int) -> str | None:
    """The --steps with which the detailed recording ends in this step, if there are any."""
    length = min(3, (step - 1) // 2)
    return f"{step - 2 * length}-{step - length - 1}" if length > 0 else None
