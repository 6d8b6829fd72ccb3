"""What the commands print where the terminal is narrow, or the install lacks an extra."""

import re
import sys

import pytest
from rich.console import Console
from typer.testing import CliRunner

from ringtrue.errors import RingtrueError
from ringtrue_services.cli.main import app
from ringtrue_services.cli.output import new_table


def test_a_narrow_terminal_folds_a_tables_cells_and_cuts_none():
    table = new_table("channel", numbers=("calls", "EER"))
    table.add_row("mulaw", "kind=commercial", "1234567890.12%")
    console = Console(width=24)
    with console.capture() as captured:
        console.print(table)
    assert "…" not in captured.get()
    assert sorted(re.findall(r"\d", captured.get())) == sorted("123456789012")


@pytest.mark.parametrize(
    ("command", "module", "extra"),
    [
        ("detect call.wav --plot call.png", "matplotlib", "report"),
        ("evaluate calls.csv", "jinja2", "report"),
        ("demo", "piper", "demo"),
    ],
)
def test_a_missing_extra_comes_with_a_command_that_works_outside_a_clone(
    tmp_path, monkeypatch, command, module, extra
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr("signal.signal", lambda *_: None)  # the demo would take over Ctrl-C
    refusal = CliRunner().invoke(app, command).exception
    assert isinstance(refusal, RingtrueError)
    assert str(refusal).endswith(f'pip install "ringtrue[{extra}]"')
