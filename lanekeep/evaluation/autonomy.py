"""Autonomy: the share of a drive for which nobody would have had to take the wheel."""

INTERVENTION_M = 1.0  # on a road
INTERVENTION_COST_S = 6.0  # as in PilotNet


class Interventions:
    """Follows a car's offset. Each spell beyond the limit costs 6 s, or as long as it lasts if that is more."""

    def __init__(self, scale: float) -> None:
        self._limit_m = INTERVENTION_M * scale
        self._lasted_s = self._charged_s = 0.0

    def step(self, offset_m: float, step_s: float) -> dict[str, float]:
        """What this step adds to a tally: the `interventions` that begin, and their cost as `intervention_s`."""
        if abs(offset_m) <= self._limit_m:
            self._lasted_s = self._charged_s = 0.0
            return {}
        self._lasted_s += step_s
        before_s, self._charged_s = self._charged_s, max(self._lasted_s, INTERVENTION_COST_S)
        return {"interventions": int(not before_s), "intervention_s": self._charged_s - before_s}


def autonomy(intervention_s: float, driven_s: float) -> float:
    """From 0 to 1."""
    return max(1 - intervention_s / driven_s, 0.0)
