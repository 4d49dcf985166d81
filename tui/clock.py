"""Time as the console shows it."""

import time

_EACH_SECOND_UNTIL, _LATER_STEP = 10, 5


def now() -> float:
    return time.time()


def of_day(moment: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(moment))


def span(seconds: float) -> str:
    """A long one moves in steps: each redraw takes CPU time from the measurement."""
    whole = max(0, int(seconds))
    minutes, seconds = divmod(whole if whole < _EACH_SECOND_UNTIL else whole - whole % _LATER_STEP, 60)
    return f"{minutes}:{seconds:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
