"""Finds the calls that an old policy takes and a new one would refuse."""

from collections.abc import Iterator

from policylang.check.graph import Input, Program
from policylang.operators.record import Kind


def breaking_changes(old: Program, new: Program) -> Iterator[str]:
    sent = {item.name: item for item in old.columns if item.role == "signal"}
    sent |= {name: item for name, item in old.declared.items() if item.role != "signal"}
    read = {item.name: item for item in new.columns}
    read |= {name: item for name, item in new.declared.items() if item.role == "param"}

    for name, item in sent.items():
        if item.role != "signal" and (name not in new.declared or new.declared[name].role != item.role):
            yield f"the {item.role} `{name}` has gone, and a call that sets it is refused"
    for name, item in read.items():
        if name in sent and sent[name].role == item.role and (item.role == "param" or sent[name] in old.columns):
            yield from _narrowings(sent[name], item)
        elif item.role == "signal":
            yield f"the signal `{name}` is new{_despite(item)}"
        elif item.role == "context" and not _may_be_empty(item):
            yield f"the context `{name}` is new, and has no default"

    remembered = {item.name for item in old.history_columns}
    for item in new.history_columns:
        if item.name not in remembered:
            yield f"a call that passes history must now have `{item.name}` in it"
    found = {model.name for model in old.models if model.file is None}
    for model in new.models:
        if model.file is None and model.name not in found:
            yield f"the model `{model.name}` has no file, so the columns that it needs are not known"


def _despite(item: Input) -> str:
    if item.optional:
        return ": rows may leave it out, but a caller that sends columns must send it"
    return ", and has no default" if item.default is None else ": its default fills empty cells, not a missing column"


def _may_be_empty(item: Input) -> bool:
    return item.optional or item.default is not None


def _narrowings(old: Input, new: Input) -> Iterator[str]:
    same_type = (old.kind, old.size) == (new.kind, new.size) or (old.kind, new.kind) == (Kind.FLAG, Kind.NUMBER)
    if not same_type:
        yield f"`{new.name}` was a {old.type}, and is now a {new.type}"
    elif not old.bounds.inside(new.bounds):
        yield f"the range of `{new.name}` narrowed from {old.bounds} to {new.bounds}"
    if _may_be_empty(old) and not _may_be_empty(new):
        yield f"`{new.name}` may no longer be empty"
    elif old.optional and not new.optional and new.role == "signal":
        yield f"`{new.name}` is no longer optional, so it may not be left out of every row"
