import errno
import os
import stat
import subprocess
import sys

import pytest

from riskcert.errors import InputError
from riskcert.store.atomic import replacing, write_text


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out.json"
    path.write_text("old")
    return path


def test_a_file_is_replaced_only_at_the_end_and_keeps_its_mode(old):
    old.chmod(0o640)
    with replacing(old) as draft:
        draft.write_text("new")
        assert old.read_text() == "old"
    assert (old.read_text(), stat.S_IMODE(old.stat().st_mode)) == ("new", 0o640)
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize(
    ("trouble", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "Full"), InputError)]
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(old, trouble, raised):
    def write_half():
        with replacing(old) as draft:
            draft.write_text("ne")
            raise trouble

    with pytest.raises(raised):
        write_half()
    assert {path: path.read_text() for path in old.parent.iterdir()} == {old: "old"}


def test_a_link_is_written_through(old):
    link = old.with_name("link.json")
    link.symlink_to(old)
    write_text(link, "é")
    assert (link.is_symlink(), old.read_text(encoding="utf-8")) == (True, "é")


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_text(pipe, "new")
        assert (reader.read(), pipe.is_fifo()) == ("new", True)


@pytest.mark.parametrize("path", ["no/out.json", "folder", "x" * 300, "a\0b", 3, None], ids=range(6))
def test_a_place_that_cannot_be_written_is_refused(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    with pytest.raises(InputError, match="Cannot write"):
        write_text(path, "new")
    assert list(tmp_path.rglob("*")) == [tmp_path / "folder"]


def test_the_next_save_removes_what_a_killed_one_left(old):
    script = (
        "import os, signal, sys\n"
        "from riskcert.store.atomic import replacing\n"
        "with replacing(sys.argv[1]) as draft:\n"
        "    draft.write_text('ne')\n"
        "    os.kill(os.getpid(), signal.SIGKILL)\n"
    )
    subprocess.run([sys.executable, "-c", script, old], check=False)
    (own := old.with_name(".riskcert-notes.txt")).touch()
    assert len(list(old.parent.iterdir())) == 3
    write_text(other := old.with_name("other.csv"), "new")
    assert set(old.parent.iterdir()) == {old, own, other}


def test_a_save_that_is_under_way_keeps_its_draft(old):
    with replacing(old) as draft:
        draft.write_text("new")
        write_text(old.with_name("other.csv"), "other")
    assert old.read_text() == "new"
