"""This package wraps perf_event_open: events, rings, records and counters."""
