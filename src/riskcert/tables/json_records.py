"""Finding the records in a JSON document, wherever they lie and however they are written.

A path names them: keys joined by dots, with * for every item of a list or an object, and "." for the document itself.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from riskcert.errors import InputError
from riskcert.questions import Answer, Question
from riskcert.tables.cells import is_value, listed, shown

Record = dict[str, Any]
# These two are no paths. They take the values at the top of the file as the records: all, or all that are alike.
ALL, ALIKE = "all", "alike"
_SAMPLE = 200
_MANY = 10  # Fewer items than this are as likely to be settings or figures as examples.


@dataclass
class Found:
    """Records at one path.

    Attributes
    ----------
    kind : "list" of records or of rows; "keyed" by id; "columns"; or "stacked" from several lists.
    beside : for a list, the object that holds it.
    sure : whether they may be taken without a question if the document has nothing else.
    """

    path: str
    kind: Literal["list", "keyed", "columns", "stacked"]
    size: int
    records: Callable[[], Iterable[Record]]
    beside: Record | None = None
    sure: bool = True

    @cached_property
    def sample(self) -> list[Record]:
        return list(islice(self.records(), _SAMPLE))

    @cached_property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for record in self.sample for key in record))

    def may_hold_results(self) -> bool:
        return self.size > 1 and any(_is_result(value) for record in self.sample for value in record.values())


def _is_result(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_is_result, value.values()))
    return is_value(value[:30]) if isinstance(value, str) else isinstance(value, int)


def _joined(path: str, key: str) -> str:
    # A key that is spelled like one of the two words gets a dot in front.
    return f"{path}.{key}" if path or key in (ALL, ALIKE) else key


def is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _are_alike(objects: Sequence[Any]) -> bool:
    """Whether they are objects of which most have some key in common. A null may be an example without results."""
    if len(objects) < 2 or not all(isinstance(each, dict | None) for each in objects):
        return False
    keys = Counter(key for each in objects[:_SAMPLE] for key in each or ())
    return 2 * max(keys.values(), default=0) > len(objects[:_SAMPLE])


def _counts_rows(keys: Iterable[str]) -> bool:
    return all(key == str(position) for position, key in enumerate(keys))


def _key_column(keys: Iterable[str]) -> str:
    return "(index)" if _counts_rows(keys) else "(key)"


def _in_object(holder: Record, path: str) -> Iterator[Found]:
    """Every way to see records in an object, or below it."""
    table = _rows_under_names(holder, path) or _columns(holder, path)
    if table:
        yield table
    if _are_alike(list(holder.values())) or _is_one_column(holder):
        yield from _keyed(holder, path)
        yield from _in_each(list(holder.items()), _joined(path, "*"))
        return
    yield from _side_by_side(holder, path)
    for key, value in holder.items():
        inner_path = _joined(path, key)
        if isinstance(value, dict):
            yield from _in_object(value, inner_path)
        elif is_list_of(value, dict):
            # Deeper in a document, a short list is as often one of classes or of settings.
            yield Found(inner_path, "list", len(value), value.__iter__, holder, sure=not path or len(value) >= _MANY)
            yield from _in_each(list(enumerate(value, 1)), _joined(inner_path, "*"))


def _is_one_column(holder: Record) -> bool:
    """Whether it is like {"score": {"0": 1, "1": 0}}, as pandas writes a frame of one column."""
    if len(holder) != 1:
        return False
    (cells,) = holder.values()
    if not isinstance(cells, dict) or len(cells) < 2:
        return False
    return _counts_rows(cells) and not any(isinstance(cell, dict) for cell in cells.values())


def _rows_under_names(holder: Record, path: str) -> Found | None:
    """A list of names beside a list of rows, as pandas writes with orient="split"."""
    rows = _only_matrix(holder)
    if rows is None:
        return None
    others = [value for value in holder.values() if isinstance(value, list) and value is not rows]
    names = _names_among(others, width=len(rows[0]))
    if names is None:
        return None
    index = next((each for each in others if each is not names and len(each) == len(rows)), None)
    if index is None and len(rows) == len(names):
        return None  # It is a confusion matrix, or the like.
    return Found(path or ".", "list", len(rows), lambda: _named_rows(rows, names, index), holder)


def _only_matrix(holder: Record) -> list[list[Any]] | None:
    """The object's one list of lists, if it has just one and those lists are equally long."""
    tables = [value for value in holder.values() if is_list_of(value, list)]
    if len(tables) != 1 or len(set(map(len, tables[0]))) != 1:
        return None
    return tables[0]


def _names_among(lists: Sequence[list[Any]], width: int) -> list[Any] | None:
    """The first list that could name the columns. None if any holds records, which are the likelier table."""
    if any(is_list_of(each, dict) for each in lists):
        return None
    return next((each for each in lists if _could_name(each, width)), None)


def _named_rows(rows: list[list[Any]], names: list[Any], index: list[Any] | None) -> Iterator[Record]:
    for position, row in enumerate(rows):
        record = dict(zip(map(str, names), row, strict=True))
        yield record if index is None else {"(index)": str(index[position]), **record}


def _could_name(names: list[Any], width: int) -> bool:
    return all(isinstance(name, str | int) for name in names) and len(set(map(str, names))) == len(names) == width


def _columns(holder: Record, path: str) -> Found | None:
    """Lists of one length, each of which is a column."""
    columns = list(holder.values())
    if not is_list_of(columns, list) or len(set(map(len, columns))) != 1 or not columns[0]:
        return None
    if any(is_list_of(column, dict) for column in columns):
        return None

    def records() -> Iterator[Record]:
        return (dict(zip(holder, row, strict=True)) for row in zip(*columns, strict=True))

    # Deeper in a document, such lists are as often a grid of settings or a learning curve.
    return Found(path or ".", "columns", len(columns[0]), records, sure=not path)


def _keyed(holder: Record, path: str) -> Iterator[Found]:
    """An object of like objects. Either its keys or the inner keys may be the examples."""
    inner = {key: value or {} for key, value in holder.items()}
    inner_keys = list(dict.fromkeys(key for each in inner.values() for key in each))

    def by_outer_keys() -> Iterator[Record]:
        name = _key_column(inner)
        return ({name: key, **record} for key, record in inner.items())

    def by_inner_keys() -> Iterator[Record]:
        name = _key_column(inner_keys)
        return ({name: key, **{column: cells.get(key) for column, cells in inner.items()}} for key in inner_keys)

    outer_are_rows = _are_rows(list(inner), len(inner_keys), by_outer_keys())
    inner_are_rows = _are_rows(inner_keys, len(inner), by_inner_keys())
    sure = outer_are_rows != inner_are_rows
    if outer_are_rows or not sure:
        yield Found(path or ".", "keyed", len(inner), by_outer_keys, sure=sure)
    if inner_are_rows or not sure:
        yield Found(_joined(path, "*"), "keyed", len(inner_keys), by_inner_keys, sure=sure)


def _kind(value: Any) -> str:
    if isinstance(value, str):
        return "value" if is_value(value[:30]) else "text"
    if isinstance(value, bool):
        return "flag"
    return "value" if isinstance(value, int) else type(value).__name__


def _are_rows(keys: Sequence[str], width: int, records: Iterator[Record]) -> bool:
    """Whether these keys plainly name rows: they count them, or each column holds one kind and the columns differ."""
    if len(keys) > width and (width == 1 or _counts_rows(keys)):
        return True
    kinds: dict[str, set[str]] = {}
    for record in islice(records, _SAMPLE):
        for name, value in islice(record.items(), 1, _SAMPLE):
            if value is not None:
                kinds.setdefault(name, set()).add(_kind(value))
    one_each = all(len(found) == 1 for found in kinds.values())
    return len(keys) > 1 and one_each and len(set().union(*kinds.values())) > 1


def _stacked(path: str, parts: Sequence[tuple[Any, Record, list[Record]]], sure: bool) -> Found:
    """Several lists as one. Each record keeps its list's key and the texts beside that list, such as a model's name."""

    def records() -> Iterator[Record]:
        for key, holder, items in parts:
            texts = {name: value for name, value in holder.items() if _kind(value) == "text"}
            yield from ({"(outer)": {**texts, "(list)": str(key)}, **item} for item in items)

    return Found(path, "stacked", sum(len(items) for _, _, items in parts), records, sure=sure)


def _side_by_side(holder: Record, path: str) -> Iterator[Found]:
    """Like lists under the keys of one object, such as one for each candidate."""
    lists = {key: value for key, value in holder.items() if is_list_of(value, dict)}
    if len(lists) > 1 and set.intersection(*(set(items[0]) for items in lists.values())):
        yield _stacked(_joined(path, "*"), [(key, {}, items) for key, items in lists.items()], sure=False)


def _in_each(items: Sequence[tuple[Any, Any]], path: str) -> Iterator[Found]:
    """Lists that the items of a list or an object hold under one key, such as the cases of each run."""
    holders = [(key, item) for key, item in items if isinstance(item, dict)]
    names = dict.fromkeys(name for _, item in holders[:_SAMPLE] for name in item)
    for name in names:
        if any(is_list_of(item.get(name), dict) for _, item in holders[:_SAMPLE]):
            parts = [(key, item, item[name]) for key, item in holders if is_list_of(item.get(name), dict)]
            # A few steps or metrics inside each of many records are details of those records.
            usual_length = sum(len(inner) for _, _, inner in parts) / len(holders)
            is_long = usual_length > len(holders) and (usual_length >= _MANY or len(holders) == 1)
            yield _stacked(_joined(path, name), parts, sure=is_long)
        elif len(holders) < _MANY:
            inner_objects = [(key, item.get(name)) for key, item in holders]
            yield from _in_each(inner_objects, _joined(path, name))


def _everything_in(values: Sequence[Any]) -> list[Found]:
    if len(values) == 1:
        return list(_in_object(values[0], ""))
    return [Found(ALL, "list", len(values), lambda: values), *_in_each(list(enumerate(values, 1)), "*")]


def records_at(name: str, values: Sequence[Any], path: str) -> Found:
    """The records at a path that the user states. `values` are those at the top of the file."""
    everything = _everything_in(values)
    found = next((each for each in everything if each.path == path), None) or _listed_at(values[0], path)
    if found is None:
        raise Question(f"{name} has no records at {shown(path)}.", _answers(everything))
    return found


def _listed_at(holder: Any, path: str) -> Found | None:
    """A list of records that the search reaches only together with others."""
    if not isinstance(holder, dict):
        return None
    for key, value in holder.items():
        if key == path.removeprefix(".") and is_list_of(value, dict):
            return Found(path, "list", len(value), value.__iter__, holder)
        if not path.startswith(f"{key}."):
            continue
        found = _listed_at(value, path.removeprefix(f"{key}."))
        if found:
            found.path = path
            return found
    return None


def find_records(name: str, values: Sequence[Any], holds_means: bool) -> Found | None:
    """The one set of records that the structure allows; None if the values at the top of the file are the records."""
    everything = [each for each in _everything_in(values) if not (holds_means and each.kind == "keyed")]
    possible = _possible(everything)
    if not possible or [each.path for each in possible] == [ALL]:
        return None
    if len(possible) == 1 and possible[0].sure:
        return possible[0]
    answers = _answers(possible)
    if len(values) == 1 and not any(each.kind == "list" and each.sure for each in possible):
        answers.append(Answer("If it holds only means, and no examples", {"records": ALL}))
    paths = listed(each.path for each in possible)
    raise Question(f"{name} does not show which of its records are the examples: they may be at {paths}.", answers)


def _possible(everything: Sequence[Found]) -> list[Found]:
    """Those that could be the examples."""
    lists = list(filter(_counts_as_list, everything))
    with_results = [each for each in lists if each.may_hold_results()]
    longest = max((each.size for each in with_results), default=0)
    possible = [each for each in everything if _could_be_examples(each, with_results, longest)]
    return possible or _best_without_results(lists)


def _counts_as_list(found: Found) -> bool:
    return found.kind == "list" or (found.kind == "stacked" and found.sure)


def _could_be_examples(found: Found, with_results: Sequence[Found], longest: int) -> bool:
    """`with_results` are the document's lists that may hold results, and `longest` is the size of the longest."""
    if found.kind == "list":
        return found.may_hold_results() or _is_like_a_neighbour(found, with_results)
    if found.kind == "stacked":
        return found.may_hold_results() if found.sure else found.path.endswith("*")
    # Keyed records and columns give way to any list of results, unless they are at least as long.
    if found.path in (".", "*") and not with_results:
        return True
    return found.may_hold_results() and found.size >= max(longest, _MANY)


def _is_like_a_neighbour(found: Found, with_results: Sequence[Found]) -> bool:
    """A list of the examples that failed may be short and have no results, but it shares keys with the others."""
    neighbours = [other for other in with_results if other.beside is found.beside and other is not found]
    return any(set(found.keys) & set(other.keys) for other in neighbours)


def _best_without_results(lists: Sequence[Found]) -> list[Found]:
    """Predicted classes are text, so a list without a number will do if there is nothing better."""
    sure = [each for each in lists if each.sure]
    return [each for each in sure if each.size > 1] or sure


def around(document: Record, path: str) -> Record:
    """What a document holds besides the records at a path. Its numbers may sum them up."""
    if path in (".", "*"):
        return {key: value for key, value in document.items() if not isinstance(value, dict)}
    rest = {}
    for key, value in document.items():
        if isinstance(value, dict) and f"{path}.".startswith(f"{key}."):
            value = around(value, path[len(key) + 1 :] or ".")
        rest[key] = value
    return rest


def _answers(possible: Sequence[Found]) -> list[Answer]:
    def meaning(each: Found) -> str:
        return f"If the {each.size:,} records with {listed(each.keys, 4)} are all the results ({each.path})"

    return [Answer(meaning(each), {"records": each.path}) for each in possible[:20]]


def not_an_object(place: str, value: Any) -> InputError:
    return InputError(
        f"{place} is {shown(value)}, not an object. Write a record for each example, such as "
        '{"id": "q1", "model_a": 1, "model_b": 0}.'
    )
