"""The figures, the tables and the HTML page that present a run.

A topic (`topic.py`) is one question, with the functions that answer it and draw its figures from a run
(`order/run.py`, `transfer/run.py`). A chapter collects a study's topics, and `page.py` renders the chapters.
`transfer/topics/__init__.py` shows how to add a topic.
"""
