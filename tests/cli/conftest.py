import pytest

from spikesim.cli import main


@pytest.fixture
def spikesim(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and gives its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        return main([*line.split(), *map(str, more)]), *capsys.readouterr()

    return run
