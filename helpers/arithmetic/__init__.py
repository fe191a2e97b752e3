"""The arithmetic language of Veldhoen, Hupkes and Zuidema, and two strategies for computing its meanings."""

from helpers.arithmetic.language import ParseError, evaluate, generate, parse, tokenize
from helpers.arithmetic.strategies import modes, running_results, trace

__all__ = ["ParseError", "evaluate", "generate", "modes", "parse", "running_results", "tokenize", "trace"]
