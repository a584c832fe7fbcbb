"""`python -m geniectl`."""

from geniectl.main import main

main(prog_name="geniectl")
