"""One record for each operator. The checker, the compiler, the fuzzer and the reference page all read them."""

from policylang.operators import arithmetic, blends, listwise, logic, members, rules, sequencers
from policylang.operators.record import Operator

FAMILIES: dict[str, tuple[Operator, ...]] = {
    "Blends": blends.RECORDS,
    "Arithmetic": arithmetic.RECORDS,
    "Flags and choices": logic.RECORDS,
    "Categories, sets and vectors": members.RECORDS,
    "List operators": listwise.RECORDS,
    "Sequencers": sequencers.RECORDS,
    "Rules": rules.RECORDS,
}
OPERATORS = {record.name: record for family in FAMILIES.values() for record in family}
FUNCTIONS = {name: record for name, record in OPERATORS.items() if not record.written}
