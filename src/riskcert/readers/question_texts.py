"""The text of some examples' questions. It is only shown to the user, and no claim depends on it."""

from collections.abc import Collection, Sequence
from itertools import cycle

from riskcert.readers.columns import Roles
from riskcert.readers.rows import JOINT, chosen, ids_of
from riskcert.readers.survey import is_text
from riskcert.tables import column_names as names
from riskcert.tables.cells import labels_of
from riskcert.tables.table import Table

_WORDS_OF_PROSE = 4


def questions_in(
    tables: Sequence[Table], found: Sequence[Roles], ignored: Collection[str], ids: Collection[str]
) -> dict[str, str]:
    """By id, whose parts are joined by a slash. `found` has the roles in each table, or those that all share."""
    texts: dict[str, str] = {}
    for table, roles in zip(tables, cycle(found)):
        column = _column_of_questions(table, roles, ignored)
        if column is not None and len(texts) < len(ids):
            texts = _texts_in(table, roles, column, ids) | texts
    return texts


def _column_of_questions(table: Table, roles: Roles, ignored: Collection[str]) -> str | None:
    """An unused column of text: one that is named as a question, or else the first that holds prose."""
    if not roles.ids or roles.layout not in ("wide", "long"):
        return None
    left_out = set(map(names.plain, ignored))
    unused = [name for name in roles.unused if name in table.columns and names.plain(name) not in left_out]
    texts = [name for name in unused if is_text(table.head[name])]
    questions = [name for name in texts if names.QUESTION.fullmatch(_leaf(name))]
    prompts = [name for name in texts if names.WORDING.fullmatch(_leaf(name))]
    prose = [name for name in texts if _may_be_asked(table, name)]
    return next(iter([*questions, *prompts, *prose]), None)


def _leaf(name: str) -> str:
    return names.plain(name.rpartition(".")[2])


def _may_be_asked(table: Table, name: str) -> bool:
    """Whether every row has some words in it, and its name does not say that they are an answer or a remark."""
    if any(pattern.search(_leaf(name)) for pattern in (names.RESPONSE, names.REMARK, names.LABEL, names.JUDGE)):
        return False
    cells = labels_of(table.head[name])
    lengths = cells.str.count_matches(r"\S+")
    return not cells.has_nulls() and 2 * (lengths >= _WORDS_OF_PROSE).sum() > len(cells)


def _texts_in(table: Table, roles: Roles, column: str, ids: Collection[str]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for whole in table.chunks([*roles.key_columns(table), column]):
        chunk = chosen(table, whole, roles)
        keys = ids_of(table, chunk, roles).str.replace_all(JOINT, "/", literal=True)
        is_wanted = keys.is_in(list(ids))
        for key, text in zip(keys.filter(is_wanted), labels_of(chunk.frame[column].filter(is_wanted)), strict=True):
            if text:
                texts.setdefault(key, text)
        if len(texts) == len(ids):
            break
    return texts
