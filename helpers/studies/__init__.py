"""Experiments that train and measure many networks, and the results of them that ship with the book."""
