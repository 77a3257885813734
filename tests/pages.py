"""Read the report's page and figures in tests."""

from html.parser import HTMLParser

from glotlab.report.order.chapter import TOPICS
from glotlab.report.page import Provenance

NO_VERDICTS = {"WITHHELD", "UNTESTED", "SKIPPED"}
NO_COMMIT = Provenance("", [], {})


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def drawings(run, *keys):
    """The figures of these word-order topics, or of all, by name."""
    return dict(
        figure for topic in TOPICS if topic.figures and (topic.key in keys or not keys) for figure in topic.figures(run)
    )
