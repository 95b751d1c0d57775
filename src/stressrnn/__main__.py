"""`python -m stressrnn` is the command line."""

from stressrnn.cli import app

app(prog_name="stressrnn")
