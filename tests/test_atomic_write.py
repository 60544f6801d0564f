"""Output files are replaced in one step, and only those that the package wrote."""

import os
from pathlib import Path

import pytest

from formulations.atomic_write import write_file_atomically


def get_mode(path):
    return path.stat().st_mode & 0o777


@pytest.fixture
def umask():
    previous = os.umask(0o027)
    yield
    os.umask(previous)


def test_new_file_gets_the_mode_of_the_umask(tmp_path, umask):
    write_file_atomically(path := tmp_path / ("x" * 255), iter([b"a", b"b"]))
    assert (path.read_bytes(), get_mode(path), list(tmp_path.iterdir())) == (b"ab", 0o640, [path])


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_existing_file_keeps_its_mode_and_the_temporary_file_is_no_more_permissive(tmp_path, umask, mode):
    (path := tmp_path / "file").touch()
    path.chmod(mode)

    def generate_chunks():
        assert [get_mode(entry) & ~mode for entry in tmp_path.iterdir()] == [0, 0]
        yield b"new"

    write_file_atomically(path, generate_chunks())
    assert (path.read_bytes(), get_mode(path)) == (b"new", mode)


def test_symlink_is_followed_whether_or_not_its_target_exists(tmp_path):
    (link := tmp_path / "link").symlink_to("target")
    for content in (b"created", b"replaced"):
        write_file_atomically(link, content)
        assert link.is_symlink()
        assert (tmp_path / "target").read_bytes() == content


def test_failure_leaves_the_previous_content_and_no_temporary_file(tmp_path):
    def generate_chunks():
        yield b"new"
        raise KeyboardInterrupt

    (path := tmp_path / "file").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        write_file_atomically(path, generate_chunks())
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])


def test_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    if os.geteuid() == 0:  # root may write any file, so apply the owner's permission
        monkeypatch.setattr(os, "access", lambda path, _: bool(Path(path).stat().st_mode & 0o200))
    (path := tmp_path / "file").touch(0o444)
    with pytest.raises(PermissionError):
        write_file_atomically(path, b"new")


def test_descriptor_of_a_redirected_file_is_appended_to(tmp_path):
    (path := tmp_path / "log").write_bytes(b"old ")
    with path.open("ab") as file:
        write_file_atomically(Path(f"/dev/fd/{file.fileno()}"), b"new")
    assert path.read_bytes() == b"old new"


@pytest.fixture
def solve(cli):
    Path("m.lp").write_text("Maximize\n obj: x\nSubject To\n c: x <= 4\nEnd\n")
    return lambda output_path: cli("solve", "m.lp", "--out", output_path)


@pytest.mark.parametrize("content", ["\nnotes\n", " " * 300 + "notes", "notes", "name,value,unit\n"])
def test_solve_refuses_an_unrelated_file(solve, content):
    Path("notes.txt").write_text(content)
    assert solve("notes.txt")[0] == 2
    assert Path("notes.txt").read_text() == content


def test_solve_replaces_an_earlier_solution_through_a_symlink(solve):
    (path := Path("private.csv")).write_text("name,value\nx,1\n")
    path.chmod(0o600)
    Path("link.csv").symlink_to(path)
    assert solve("link.csv")[0] == 0
    assert (path.read_text(), get_mode(path)) == ("name,value\nx,4.0\n", 0o600)


def test_solve_writes_to_a_pipe_and_keeps_the_summary_out_of_stdout(solve):
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(read_descriptor) as pipe:
        with os.fdopen(write_descriptor, "wb"):
            assert solve(f"/dev/fd/{write_descriptor}")[:2] == (0, "")
        assert pipe.read() == "name,value\nx,4.0\n"
