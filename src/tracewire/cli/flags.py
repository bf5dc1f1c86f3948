"""Flags made from the dataclasses that declare the options."""

import dataclasses
import typing
from collections.abc import Iterable
from typing import Annotated, Any

from cyclopts import Group, Parameter

from tracewire.options import Options


def _help(fields: dict[str, dataclasses.Field[Any]], shared: bool) -> str:
    """The text, and each default with the methods that have it."""
    users: dict[str, list[str]] = {}
    for owner, field in fields.items():
        users.setdefault("" if field.default is None else str(field.default), []).append(owner)
    if shared:
        defaults = "; ".join(", ".join(owners) + f": {default}" * bool(default) for default, owners in users.items())
    else:
        defaults = "".join(f"default: {default}" for default in users if default not in ("", "False"))
    return str(next(iter(fields.values())).metadata["help"]) + f" [{defaults}]" * bool(defaults)


def flags(title: str, order: int, kinds: Iterable[type[Options]]) -> Any:
    """An annotation that gives a command one flag for each field of `kinds`. A flag not given is None."""
    by_name: dict[str, dict[str, dataclasses.Field[Any]]] = {}
    for kind in kinds:
        for field in dataclasses.fields(kind):
            by_name.setdefault(field.name, {})[getattr(kind, "name", "")] = field
    members = []
    for name, fields in by_name.items():
        field = next(iter(fields.values()))
        deniable = field.default is not False and bool in (field.type, *typing.get_args(field.type))
        negative = [f"--no-{name.replace('_', '-')}"] * deniable
        flag = Parameter(help=_help(fields, "" not in fields), negative=negative, show_default=False)
        members.append((name, Annotated[field.type | None, flag], None))  # type: ignore[operator]
    holder = dataclasses.make_dataclass("Flags", members)
    holder.__module__ = __name__  # cyclopts takes the default, "types", for a built-in with no fields
    return Annotated[holder | None, Parameter(name="*", group=Group(title, sort_key=order))]


def given(holder: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(holder).items() if value is not None} if holder else {}


RUNNING = Parameter(group=Group("Running", sort_key=6))
Jobs = Annotated[int | None, RUNNING, Parameter(help="Local cores to use; all, by default.")]
Scheduler = Annotated[str | None, RUNNING, Parameter(help="Run on the Dask scheduler at this address.")]
Resume = Annotated[bool, RUNNING, Parameter(help="Go on from where the same command was stopped.")]
Device = Annotated[str, RUNNING, Parameter(help="Where rcsi, isidg and nri train: cpu, gpu or tpu.")]
