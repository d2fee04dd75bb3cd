import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from cli import output
from cli.main import complete_for_kubectl, main


def test_help_loads_no_heavy_library():
    script = "import sys; from cli.main import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split())
    assert "cli.commands.free" in loaded
    heavy = {
        "kubernetes",
        "grpclib",
        "flask",
        "rich",
        "cryptography",
        "urllib3",
        "prometheus_client",
        "yaml",
        "msgspec",
    }
    assert not loaded & heavy


def test_a_closed_pipe_is_neither_a_traceback_nor_an_answer():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([sys.executable, "-m", "cli", "completion", "zsh"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("args", "status"),
    [(["free", "gpu", "--need=1"], 2), (["devices"], 1), (["why", "app"], 1), (["dashboard", "--port=0"], 1)],
)
def test_a_kubeconfig_that_cannot_be_used_is_one_line(tmp_path, args, status):
    result = CliRunner().invoke(main, [*args, f"--kubeconfig={tmp_path / 'none'}"], catch_exceptions=False)
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (status, "", 1)


@pytest.mark.parametrize(
    ("terminal", "no_color", "coloured"), [(True, "", True), (True, "1", False), (False, "", False)]
)
def test_colour_is_for_terminals_that_want_it(monkeypatch, capsys, terminal, no_color, coloured):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    output.print_table(["A"], [[("b", "red")]])
    assert ("\x1b[" in capsys.readouterr().out) == coloured


def test_columns_line_up_under_wide_characters(capsys):
    output.print_table(["A", "B"], [["摄像头", 1], ["x", 22]])
    assert capsys.readouterr().out == "A       B\n摄像头  1\nx       22\n"


@pytest.mark.parametrize(
    ("words", "offered"), [(["qu"], ["quarantine"]), (["devices", "--health", "mi"], ["missing"]), (["free", ""], [])]
)
def test_kubectl_is_given_completions_even_without_a_cluster(monkeypatch, capsys, tmp_path, words, offered):
    (tmp_path / "config").touch()
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    monkeypatch.setattr(sys, "argv", ["kubectl_complete-devwarden", *words])
    complete_for_kubectl()
    assert [line.split("\t")[0].lower() for line in capsys.readouterr().out.splitlines()] == [*offered, ":4"]
