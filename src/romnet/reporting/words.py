"""Numbers as a reader wants them. None stands for one that is not finite."""


def rounded(value: float | None) -> str:
    """Three significant digits, or a whole number."""
    return "unknown" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def percent(share: float | None) -> str:
    return "unknown" if share is None else f"{rounded(100 * share)}\N{NO-BREAK SPACE}%"


def duration(seconds: float) -> str:
    units = [(5400, 3600, "h"), (90, 60, "min"), (0.1, 1, "s"), (0, 1e-3, "ms")]
    size, name = next((size, name) for least, size, name in units if seconds >= least)
    return f"{rounded(seconds / size)}\N{NO-BREAK SPACE}{name}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
