"""Counts with their nouns, for notes and reports."""


def plural(count: int, noun: str) -> str:
    """Returns such as "1 sample", "2,000 samples" or "2 misses"."""
    if count == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def plural_is(count: int, noun: str) -> str:
    """Returns such as "1 finding is" or "2 findings are"."""
    return f"{plural(count, noun)} {'is' if count == 1 else 'are'}"
