import subprocess
import sys

import pytest

from riskcert.questions import Question
from riskcert.tables import text

FILLER = "".join(f"q{i},1\n" for i in range(300))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("ending", ["é", "é€\n"])
def test_a_first_accent_is_read_wherever_a_block_ends(opened, tiny_pieces, encoding, ending):
    for shift in range(0, 302, 1 if encoding in ("utf-8", "cp1252") and ending == "é" else 50):
        table, rows = opened(f"id,a\n{FILLER[: FILLER.index('q90,')]}{'x' * shift}1,caf{ending}".encode(encoding))
        assert (rows[-1, "a"], table.how["encoding"]) == (f"caf{ending.strip()}", encoding)


def test_a_first_accent_after_many_megabytes(opened):
    table, rows = opened(b"id,a\n" + b"question,1\n" * 10**6 + b"caf\xe9,0\n")
    assert rows.row(-1) == ("café", "0")
    assert "Windows-1252" in table.notes[0]


@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
@pytest.mark.parametrize("between", ["", FILLER], ids=["adjacent", "far apart"])
def test_one_id_in_two_encodings_never_counts_as_two(opened, tiny_pieces, encodings, between):
    first, second = ("café,1\n".encode(encoding) for encoding in encodings)
    with pytest.raises(Question, match="Save all of it as UTF-8"):
        opened(b"id,a\n" + first + between.encode() + second)


def test_a_stated_encoding_is_followed(opened):
    assert opened("id,Ã©\nx,1\n".encode("cp1252"), encoding="cp1252")[0].columns == ["id", "Ã©"]
    with pytest.raises(Question, match="not valid utf-8"):
        opened("id,é\nx,1\n".encode("cp1252"), encoding="utf-8")


def test_the_answer_for_another_code_page_works(opened, answers):
    content = "id,モデルの正解率です、これは日本語。\nx,1\n".encode("shift_jis")
    (answer,) = answers(content)
    assert opened(content, **answer)[0].columns[1].startswith("モデル")


def test_utf8_does_not_wait_for_the_detector(write):
    program = (
        f"import sys; from {text.__name__} import Text; from riskcert.tables.sources import find_sources;"
        "list(Text(find_sources(sys.argv[1:])[0], None).blocks()); assert 'chardet' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, write("id,modèle\nx,1\n")], check=True)
