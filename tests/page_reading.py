"""Reading a report's page in a browser."""

WRITE_SHARED = "#bands [data-kind='5'] rect"


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def column(page, table, number=1):
    """Returns the cells of the rows that no filter hides."""
    return texts(page, f"{table} tbody tr:not([hidden]) td:nth-child({number})")


def is_on_top(element):
    """Returns whether the start of an element is in the window, with nothing over it."""
    return element.evaluate(
        """(element) => {
          const { left, top } = element.getBoundingClientRect();
          return element.contains(document.elementFromPoint(left + 5, top + 5));
        }"""
    )


def target_in_view(page):
    """Returns the cells of the row that a link led to, which must be on the screen."""
    assert is_on_top(page.locator("tr:target .text"))
    return texts(page, "tr:target td")
