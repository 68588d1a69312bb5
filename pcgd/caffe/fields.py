"""Keeps account of a file's fields, so that none is dropped in silence."""

from collections import defaultdict
from pathlib import Path
from typing import Any, Self

from pcgd.errors import UserError


class Findings:
    """Places in the files, by the reason that they are not carried over."""

    def __init__(self) -> None:
        self.refused: dict[str, list[str]] = defaultdict(list)  # ignoring these would change the training
        self.noted: dict[str, list[str]] = defaultdict(list)
        self.nets: list[Path] = []  # where the solvers' net files were found

    def notes(self) -> list[str]:
        return _lines(self.noted)

    def raise_refusals(self, subject: object) -> None:
        if self.refused:
            raise UserError(f"Cannot import {subject}: {'; '.join(_lines(self.refused))}")


def _lines(places: dict[str, list[str]]) -> list[str]:
    return [f"{', '.join(dict.fromkeys(names))} ({reason})" for reason, names in places.items()]


class Fields:
    """A protobuf message. Reading a field says that it is honoured, and `refuse_the_rest` names the others."""

    def __init__(self, message: Any, place: str, findings: Findings) -> None:
        self._message, self._place, self._findings = message, place, findings
        self._read: dict[str, list[Self]] = {}

    def __getitem__(self, name: str) -> Any:
        """The value or Caffe's default, with an enum's name in place of its number."""
        self._read.setdefault(name, [])
        field, value = self._message.DESCRIPTOR.fields_by_name[name], getattr(self._message, name)
        if field.enum_type:
            return field.enum_type.values_by_number[value].name
        return list(value) if field.is_repeated else value

    def __contains__(self, name: str) -> bool:
        return any(field.name == name for field, _ in self._message.ListFields())

    def part(self, name: str) -> Self:
        """A message within this one, which is accounted for with it."""
        part = type(self)(self[name], f"{self._place}{name}.", self._findings)
        self._read[name].append(part)
        return part

    def skip(self, *names: str) -> None:
        """These change no number."""
        for name in names:
            self._read.setdefault(name, [])

    def note(self, reason: str, *names: str) -> None:
        for name in filter(self.__contains__, names):
            self._findings.noted[reason].append(f"{self._place}{name}")
        self.skip(*names)

    def refuse(self, name: str, reason: str) -> None:
        value = self[name]
        shown = f": {value}" if name in self and isinstance(value, str | int | float) else ""
        self._findings.refused[reason].append(f"{self._place}{name}{shown}")

    def refuse_the_rest(self) -> None:
        for field, value in self._message.ListFields():
            if field.name not in self._read and value != field.default_value:
                self.refuse(field.name, "pcgd has no such setting")
        for parts in self._read.values():
            for part in parts:
                part.refuse_the_rest()
