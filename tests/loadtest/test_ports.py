import socket
import subprocess
import sys

from loadtest.ports import reserve_port
from tests.support.data import ROOT


def test_no_port_is_given_twice_here_or_in_another_process():
    first = reserve_port(3)
    ours = [*range(first, first + 3), *(reserve_port() for _ in range(5))]
    script = "from loadtest.ports import reserve_port; print(reserve_port(), reserve_port())"
    theirs = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).split()
    assert len({*ours, *map(int, theirs)}) == 10


def test_a_port_that_has_a_server_is_passed_over():
    script = "from loadtest.ports import reserve_port; print(reserve_port(40))"
    taken = int(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT)) + 20
    with socket.create_server(("127.0.0.1", taken)):
        first = reserve_port(40)
    assert taken not in range(first, first + 40)
