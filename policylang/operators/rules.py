"""Rules say which candidates may take a slot. They stand after `require` or `prefer`."""

from policylang.limits import MAX_COUNT
from policylang.operators.ranges import Range
from policylang.operators.record import Concern, Kind, Operator, Parameter, Role

_FLAG = Parameter("flag", (Kind.FLAG,))
_N = Parameter("n", (Kind.COUNT,), within=Range(0, MAX_COUNT))
_SLOT = Range(1, MAX_COUNT)
_WITHIN = Parameter("within", (Kind.COUNT,), within=_SLOT)


def _quota_concern(flag: Range, n: Range, first: Range | None = None) -> Concern | None:
    if first is not None and n.lo > first.lo:
        return Concern(1, f"{n.lo:.0f} candidates do not fit in the first {first.lo:.0f}", "lower it, or raise `first`")
    return None


ONLY = Operator(
    name="only",
    written="flag",
    doc="A bare flag lets through only the candidates for which it holds.",
    example="require not boost\nsim",
    role=Role.RULE,
    inputs=(_FLAG,),
)

RECORDS = (
    ONLY,
    Operator(
        name="cap",
        doc=(
            "At most n of any one value, overall or in any `within` consecutive slots. A set counts for each of its "
            "members; an absent value belongs to no group."
        ),
        example="require cap(artist, 1)\nsim",
        role=Role.RULE,
        inputs=(Parameter("group", (Kind.CATEGORY, Kind.SET), may_be_absent=True), _N),
        keywords=(_WITHIN,),
    ),
    Operator(
        name="at_most",
        doc="At most n flagged candidates, overall or in any `within` consecutive slots.",
        example="prefer at_most(boost, 1; within=3)\nsim",
        role=Role.RULE,
        inputs=(_FLAG, _N),
        keywords=(_WITHIN,),
    ),
    Operator(
        name="at_least",
        doc=(
            "At least n flagged candidates by a deadline: the least of `first`, k and the list's length. It acts only "
            "once what the quotas owe fills the slots left. A list may lack flagged candidates, so it goes with "
            "`prefer` only."
        ),
        example="prefer at_least(boost, 1; first=1)\nsim",
        role=Role.RULE,
        inputs=(_FLAG, _N),
        keywords=(Parameter("first", (Kind.COUNT,), within=_SLOT),),
        concern=_quota_concern,
    ),
    Operator(
        name="pin",
        doc="Flagged candidates stand only in the slots `at`, counted from 1, and get them while one is allowed.",
        example="require pin(boost; at=[1, 4])\nsim",
        role=Role.RULE,
        inputs=(_FLAG,),
        keywords=(Parameter("at", (Kind.SLOTS,), within=_SLOT, required=True),),
    ),
)
