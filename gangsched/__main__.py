"""Runs the command line as `python -m gangsched`."""

from gangsched.cli.main import main

main()
