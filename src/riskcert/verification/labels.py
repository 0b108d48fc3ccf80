"""Finding the human labels again that a selection or a comparison was made with."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError, OtherFilesError, in_python


@dataclass(frozen=True)
class Labelling:
    """Where the labels were: in a `column` of the results or of a `file`, which is that file's record; or in memory."""

    is_used: bool = False
    column: str | None = None
    file: Mapping[str, Any] | None = None

    @classmethod
    def of(cls, evidence: Mapping[str, Any]) -> "Labelling":
        if "human" not in evidence:
            return cls()
        column, file = evidence["human"]["column"], evidence["human"].get("file")
        is_file_whole = file is None or (isinstance(file["sha256"], str) and {"name", "columns"} <= file.keys())
        if not isinstance(column, str | None) or not is_file_whole:
            raise ValueError("the record of the human labels is damaged")
        return cls(True, column, file)

    def set_apart(self, data: Any, human: Any) -> tuple[Any, Any]:
        """The judge's data and the labels. A file of labels may be given among the data, and is known by its hash."""
        if self.file is None:
            return data, human
        if human is not None:
            if not self._is_certified(human):
                raise OtherFilesError("The labels' file is another.")
            return data, human
        given = list(data) if isinstance(data, list | tuple) else [data]
        others = [each for each in given if not self._is_certified(each)]
        if len(given) == 1 or not others:
            raise InputError(
                f"The certificate rests on a judge's scores and on the human labels in {self.file['name']}. Give both "
                f"as the data{in_python(', or the labels as human=')}."
            )
        if len(others) == len(given):
            raise OtherFilesError("No file holds the certified labels.")
        return others, next(each for each in given if self._is_certified(each))

    def _is_certified(self, path: Any) -> bool:
        from riskcert.tables.sources import find_sources

        assert self.file is not None
        if not isinstance(path, str | os.PathLike) or not Path(path).is_file():
            return False
        return bool(find_sources([path])[0].sha256() == self.file["sha256"])

    def added(self, table: LossTable, human: Any, data: Any, groups: Any) -> LossTable:
        """The table with its labels, read as they were."""
        if not self.is_used:
            return table
        from riskcert.readers.human import with_human

        if self.file is not None:
            return with_human(table, self.column, human, groups=groups, recorded=self.file)
        if self.column is None and human is None:
            raise InputError("The human labels were given in memory. Give them to riskcert.verify too, as human=.")
        return with_human(table, self.column or human, data=data, groups=groups)
