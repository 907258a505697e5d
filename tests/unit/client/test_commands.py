import os

import grpc
import pytest
from typer.testing import CliRunner

from waybill.cli import app


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("WAYBILL_")]:
        monkeypatch.delenv(name)
    (tmp_path / "folder").mkdir()
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "photo.jpg").write_bytes(b"x")
    os.mkfifo(tmp_path / "pipe")


def only_line(*arguments):
    result = CliRunner().invoke(app, arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    return line


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("missing.mov", "missing.mov: No such file or directory"),
        ("two\nlines\x1b[2J", r"two\nlines\x1b[2J: No such file or directory"),
        ("folder", "folder: is a folder, not a photo or video"),
        ("empty.jpg", "empty.jpg: is empty"),
        ("pipe", "pipe: is not a regular file"),
    ],
)
def test_a_file_that_cannot_be_read_gets_one_line_and_starts_nothing(server, name, problem):
    remote = ("--approval", server.address, "--token", "token")

    assert only_line("upload", name, *remote) == f"waybill upload: {problem}"
    assert only_line("demo", name) == f"waybill demo: {problem}"
    assert server.calls == []


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--token", "tökén"], "no JWT"),
        ([], "WAYBILL_TOKEN"),
        (["--token", "t", "--ca-file", "missing.pem"], "missing.pem"),
        (["--token", "t", "--cert-file", "photo.jpg"], "both a certificate and its key"),
    ],
)
def test_bad_credentials_get_one_line(server, options, problem):
    assert problem in only_line("upload", "photo.jpg", "--approval", server.address, *options)


def test_upload_without_a_stack_or_an_address_says_how_to_get_one():
    assert "start `waybill dev`" in only_line("upload", "photo.jpg")


def test_a_fault_that_would_hit_every_file_is_told_once(server):
    server.script = [grpc.StatusCode.UNAUTHENTICATED] * 2

    line = only_line(
        "upload", "photo.jpg", "photo.jpg", "--approval", server.address, "--token", "t"
    )

    assert "the token was refused" in line
    assert len(server.calls) == 1


def described(*names):
    return [*names, "--posting-rights", *(f"--alt-text=File {n}" for n in range(len(names)))]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (described(*(f"{n}.jpg" for n in range(11))), "at most 10 files, not 11"),
        (described("photo.jpg", "copy.jpg"), "copy.jpg: is the same file as photo.jpg"),
        (described("photo.jpg", "missing.jpg"), "missing.jpg: No such file"),
        (["photo.jpg", "--posting-rights"], "one --alt-text for each file, in order, not 0 for 1"),
        (["photo.jpg", "--posting-rights", "--alt-text", " "], "its --alt-text is blank"),
        (["photo.jpg", "--alt-text", "A rose"], "--posting-rights"),
        (["--text", " "], "needs a FILE or --text"),
        (["--text", "Roses", "--community", ""], "both --approval and --community"),
    ],
)
def test_a_post_that_cannot_be_made_uploads_nothing(server, tmp_path, arguments, problem):
    (tmp_path / "copy.jpg").write_bytes(b"x")
    remote = ("--approval", server.address, "--community", server.address, "--token", "t")

    assert problem in only_line("upload", "--post", "garden", *remote, *arguments)
    assert server.calls == []


@pytest.mark.parametrize(
    ("arguments", "problem"), [([], "Missing argument"), (["photo.jpg", "--text=Hi"], "--post")]
)
def test_without_post_upload_needs_a_file_and_takes_no_caption(arguments, problem):
    result = CliRunner().invoke(app, ["upload", *arguments])

    assert (result.exit_code, problem in result.stderr) == (2, True)
