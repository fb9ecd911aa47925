"""The former home of `open_thread_counters`. Import it from `hwcount.counting.meters`."""

from hwcount.counting.meters import open_thread_counters

__all__ = ["open_thread_counters"]
