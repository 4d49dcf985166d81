"""Time as the console shows it."""

import time


def now() -> float:
    return time.time()


def of_day(moment: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(moment))


def span(seconds: float) -> str:
    minutes, seconds = divmod(max(0, int(seconds)), 60)
    return f"{minutes}:{seconds:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
