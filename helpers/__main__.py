"""`python -m helpers` is the `rnnbook` command."""

from helpers.cli import main

main()
