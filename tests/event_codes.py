"""The codes that an event's name comes to."""

from hwcount.events.names import resolve


def codes(name):
    """Returns each kind of core's terms, as (factor, type, config, config1)."""
    return [
        [
            (factor, native.attr.type, native.attr.config, native.attr.config1)
            for factor, native in part
        ]
        for part in resolve(name).parts
    ]
