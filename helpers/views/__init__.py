"""Figures, widgets, in-page explorers and the report. These draw results, and compute none."""
