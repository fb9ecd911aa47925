"""Reading the HTML that a notebook shows."""

from html.parser import HTMLParser


class ParsedHtml(HTMLParser):
    """Collects the attributes of the last tag of each name, and every piece of text."""

    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = {}, []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] = dict(attributes)

    def handle_data(self, text):
        self.texts.append(text)
