"""From the name of an event to what perf_event_open needs on this CPU."""
