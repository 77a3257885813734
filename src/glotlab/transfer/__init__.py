"""The transfer study: which source language helps a target, and how well that can be predicted."""
