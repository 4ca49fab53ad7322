"""A drive's score in plain words, and as the rows of a table."""

from typing import Any

Score = dict[str, Any]

NOTICED_M = 0.15  # on a road; a smaller mean offset is not worth a word
_ROWS = (
    ("distance, km", "km", ".2f"),
    ("mean offset, m (left is +)", "offset_mean_m", "+.3f"),
    ("mean absolute offset, m", "offset_abs_mean_m", ".3f"),
    ("all wheels in lane", "in_lane", ".1%"),
    ("divider crossings", "divider_crossings", "d"),
    ("kerb contacts", "kerb_contacts", "d"),
    ("departures", "departures", "d"),
    ("autonomy", "autonomy", ".1%"),
    ("mean speed, m/s", "speed_mean_mps", ".2f"),
    ("share of the expert's speed", "speed_share", ".0%"),
)
SHAPES = {"straight": "straights", "left": "left turns", "right": "right turns"}
CONDITION_HEAD = (
    "",
    "mean km/h",
    "finished",
    "returns",
    "departures",
    "absolute offset, m",
    "recovery, s",
    "jerk, m/s³",
)


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def distance(km: float) -> str:
    return f"{km:,.0f} km" if km > 100 else f"{km:.3g} km" if km > 0.9995 else f"{1000 * km:.3g} m"


def verdict(score: Score) -> str:
    if score["km"] is None:  # a real car, which does not know where it is
        stops = ", ".join(f"{reason} ({count})" for reason, count in score["stops"].items())
        return f"The car moved for {score['moving_s']:.0f} s.{f' It was stopped by: {stops}.' * bool(stops)}"
    noticed_m, faults = NOTICED_M * score["scale"], []
    bias_m = score.get("straight", score)["offset_mean_m"] or 0.0
    if abs(bias_m) > noticed_m:
        faults.append(f"drives {abs(bias_m):.2g} m {'left' if bias_m > 0 else 'right'} of centre")
    for side, inwards in (("left", 1), ("right", -1)):
        offset_m = score.get(side, {}).get("offset_mean_m")
        if offset_m is not None and min(abs(offset_m), abs(offset_m - bias_m)) > noticed_m:
            faults.append(f"{'cuts' if inwards * offset_m > 0 else 'runs wide in'} {side} turns")
    if not faults and (score["offset_abs_mean_m"] or 0) > 1.5 * noticed_m:
        faults.append(f"wanders, {score['offset_abs_mean_m']:.2g} m off centre on average")
    counted = {"departures": "leaves its lane", "kerb_contacts": "touches the kerb", "lost_stops": "stops as lost"}
    faults += [f"{words} {times(score[key])}" for key, words in counted.items() if score.get(key)]
    if failed := score.get("recoveries", 0) - score.get("returns", 0):
        faults.append(f"is not back in its lane after {failed} of {score['recoveries']} recoveries")
    if score["offset_abs_mean_m"] is not None and not faults:
        faults.append(f"keeps its lane, {score['offset_abs_mean_m']:.3f} m from its centre on average")
    text = f"In {distance(score['km'])} it {'; '.join(faults) or 'is not scored'}."
    if not score.get("completed", True):
        return f"{text} The drive was not completed: it was ended by {score['ended_by']}."
    slow = " This result does not count: the car drove at under 90 % of the expert's speed."
    return text + slow * (not score.get("fast_enough", True))


def cell(score: Score, key: str, form: str) -> str:
    """With its confidence interval, where it has one."""
    value, low, high, half = (score.get(key + end) for end in ("", "_low", "_high", "_ci95"))
    if value is None:
        return "-"
    if low is None:
        return f"{value:{form}}"
    interval = f"({low:{form}} to {high:{form}})" if half is None else f"±{half:{form}}"
    return f"{value:{form}} {interval.replace('%', '')}"


def brief(score: Score) -> str:
    return f"{score['offset_abs_mean_m'] or 0:.3f} m, {score['departures']}" + ", ended early" * (
        not score["completed"]
    )


def rows(*scores: Score) -> list[list[str]]:
    """A column for each score."""
    known = (row for row in _ROWS if row[1] in scores[0])
    return [[label, *(cell(score, key, form) for score in scores)] for label, key, form in known]


def by_shape(score: Score) -> tuple[list[str], list[list[str]]]:
    shapes = [shape for shape in SHAPES if shape in score]
    return ["", "all", *(SHAPES[shape] for shape in shapes)], rows(score, *(score[shape] for shape in shapes))


def condition_rows(score: Score) -> list[list[str]]:
    return [
        [
            each["condition"],
            f"{3.6 * (each['speed_mean_mps'] or 0):.1f}",
            "yes" if each["completed"] else "no",
            f"{each['returns']} of {each['recoveries']}" if each["recoveries"] else "-",
            str(each["departures"]),
            cell(each, "offset_abs_mean_m", ".3f"),
            cell(each, "recovery_s", ".1f"),
            cell(each, "jerk_rms_mps3", ".1f"),
        ]
        for each in score.get("conditions", ())
    ]


def further_lines(score: Score) -> list[str]:
    mean_km, (least_km, most_km) = score["km_between_departures"], score["km_between_departures_ci95"]
    lines = []
    if mean_km:
        ends = f" ({distance(least_km)} to {distance(most_km)})" if least_km else ""
        lines.append(f"Distance between departures: {distance(mean_km)}{ends}.")
    elif least_km:
        lines.append(f"Distance between departures: over {distance(least_km)}.")
    if score.get("jerk_rms_mps3") is not None:
        lines.append(f"Lateral jerk: {cell(score, 'jerk_rms_mps3', '.2f')} m/s³ RMS.")
    if score.get("recoveries"):
        took = f", in {cell(score, 'recovery_s', '.1f')} s" * bool(score["returns"])
        lines.append(f"Back in lane after {score['returns']} of {score['recoveries']} recoveries{took}.")
    if least_km or "conditions" in score or score.get("recovery_s_low") is not None:
        lines.append("Intervals are for 95 % confidence.")
    return [*lines, *score.get("notes", ())]
