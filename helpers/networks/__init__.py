"""Recurrent cells, the compiled trainer, and trained models."""
