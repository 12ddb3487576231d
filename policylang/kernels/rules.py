"""The rules, written once for every sequencer.

What a candidate would break in a slot is a mask: BARRED for any `require`, then a bit for each `prefer`, the first
written highest. Narrowing by each `prefer` in turn leaves just the candidates with the least mask.
"""

from typing import NamedTuple

import numpy as np

from policylang.kernels.jit import Floats, Ints, allocating, inlined, lean
from policylang.kernels.members import find

ONLY, CAP, CAP_SET, AT_MOST, AT_LEAST, PIN = range(6)
# The columns of the table of rules, in which the `require`s come first. SPAN is `within` or `first` (0 for none), or
# the set of a pin's slots. SOURCE is the row of `values` that the rule reads.
KIND, REQUIRED, LIMIT, SPAN, SOURCE = range(5)
BARRED = 1 << 62
_BIT, _OFFSET, _PINNED = range(3)


class Board(NamedTuple):
    """The state of the rules over one or more sequences, each in a lane. A row here is a column of `values`."""

    rules: Ints
    values: Floats
    pool: Ints
    served: int  # the first rows are the history
    placed: Ints  # [lane, position], the history first
    counts: Ints  # [lane, a rule's offset + group]
    notes: Ints  # [rule, column]: its bit in the open slot, its offset, whether the open slot is pinned


@allocating
def new_board(rules: Ints, values: Floats, pool: Ints, served: int, codes: int, lanes: int, slots: int) -> Board:
    notes = np.empty((len(rules), 3), np.int64)
    size = 0
    for rule in range(len(rules)):
        notes[rule, _OFFSET] = size
        size += codes if rules[rule, KIND] == CAP or rules[rule, KIND] == CAP_SET else 1
    placed = np.empty((lanes, served + slots), np.int64)
    board = Board(rules, values, pool, served, placed, np.zeros((lanes, size), np.int64), notes)
    for lane in range(lanes):
        for row in range(served):
            place(board, lane, row - served, row, np.int64(1))
    return board


@inlined
def _tally(board: Board, lane: int, rule: int, row: int, change: int) -> int:
    """Adds `change` to each of the row's groups. Returns the largest of their counts, or -1 if it has none."""
    kind, value, offset = (
        board.rules[rule, KIND],
        board.values[board.rules[rule, SOURCE], row],
        board.notes[rule, _OFFSET],
    )
    if value != value or (value == 0.0 and kind != CAP and kind != CAP_SET):
        return -1
    if kind != CAP_SET:
        group = offset + (int(value) if kind == CAP else 0)
        board.counts[lane, group] += change
        return board.counts[lane, group]
    largest = -1
    for member in range(int(value) + 1, int(value) + 1 + board.pool[int(value)]):
        board.counts[lane, offset + board.pool[member]] += change
        largest = max(largest, board.counts[lane, offset + board.pool[member]])
    return largest


@lean
def place(board: Board, lane: int, slot: int, row: int, change: int) -> None:
    """Puts a row in the lane's next slot, from 0; or, with a change of -1, takes it back from the last."""
    position = board.served + slot
    board.placed[lane, position] = row
    for rule in range(len(board.rules)):
        kind, window = board.rules[rule, KIND], board.rules[rule, SPAN]
        if kind == AT_LEAST and slot >= 0:
            _tally(board, lane, rule, row, change)
        elif CAP <= kind <= AT_MOST:
            _tally(board, lane, rule, row, change)
            if 0 < window <= position + 1:  # this one is out of the next slot's window
                _tally(board, lane, rule, board.placed[lane, position + 1 - window], -change)


@inlined
def _deadline(board: Board, rule: int, k: int) -> int:
    return min(board.rules[rule, SPAN], k) if board.rules[rule, SPAN] else k


@inlined
def _owed(board: Board, lane: int, rule: int, slot: int, k: int) -> int:
    if board.rules[rule, KIND] != AT_LEAST or _deadline(board, rule, k) <= slot:
        return 0
    return max(0, board.rules[rule, LIMIT] - board.counts[lane, board.notes[rule, _OFFSET]])


@inlined
def _own_bit(rule: int) -> int:
    return BARRED >> (rule + 1)


@lean
def open_slot(board: Board, lane: int, slot: int, k: int) -> None:
    """Gives each rule its bit for this slot, of k."""
    rules, notes = board.rules, board.notes
    pressed = 0  # the latest deadline whose slots are all owed
    for rule in range(len(rules)):
        pinned = rules[rule, KIND] == PIN and find(board.pool, float(rules[rule, SPAN]), slot + 1.0) >= 0
        notes[rule, _PINNED] = pinned
        # In its own slot a pin never bars: flagged candidates get it only while one is allowed.
        notes[rule, _BIT] = BARRED if rules[rule, REQUIRED] and not pinned else _own_bit(rule)
        if rules[rule, KIND] == AT_LEAST:
            notes[rule, _BIT] = owed = 0
            deadline = _deadline(board, rule, k)
            for other in range(len(rules)):
                owed += _owed(board, lane, other, slot, k) * (_deadline(board, other, k) <= deadline)
            if slot < deadline <= slot + owed:
                pressed = max(pressed, deadline)
    # The quotas that act share out their own bits, the earliest deadline highest.
    for seat in range(len(rules) if pressed else 0):
        if _owed(board, lane, seat, slot, k) and _deadline(board, seat, k) <= pressed:
            earliest = -1
            for rule in range(len(rules)):
                waiting = _owed(board, lane, rule, slot, k) > 0 and notes[rule, _BIT] == 0
                if waiting and (earliest < 0 or _deadline(board, rule, k) < _deadline(board, earliest, k)):
                    earliest = rule
            notes[earliest, _BIT] = _own_bit(seat)


@inlined
def _breaks(board: Board, lane: int, rule: int, row: int) -> bool:
    kind = board.rules[rule, KIND]
    if CAP <= kind <= AT_MOST:
        return _tally(board, lane, rule, row, 0) >= board.rules[rule, LIMIT]
    flagged = board.values[board.rules[rule, SOURCE], row] != 0.0
    return flagged != (kind != PIN or board.notes[rule, _PINNED] != 0)


@inlined
def violations(board: Board, lane: int, row: int) -> tuple[int, int]:
    """The row's mask in the open slot, and the part of it that no later slot can lift."""
    mask = lasting = 0
    for rule in range(len(board.rules)):
        bit = board.notes[rule, _BIT]
        if bit and _breaks(board, lane, rule, row):
            mask |= bit
            if board.rules[rule, KIND] <= AT_MOST and board.rules[rule, SPAN] == 0:
                lasting |= bit
    return mask, lasting


@lean
def blockers(board: Board, lane: int, row: int, among: int) -> int:
    """The rules that the row breaks, of those whose bit is in a mask. Rule r is bit r of the result."""
    found = 0
    for rule in range(len(board.rules)):
        if board.notes[rule, _BIT] & among and _breaks(board, lane, rule, row):
            found |= 1 << rule
    return found


@lean
def gave_way(board: Board, lane: int, slot: int, k: int, mask: int) -> int:
    """The rules that give way if the open slot goes to a candidate with this mask. Rule r is bit r."""
    paid = 0  # the bits of the quotas that the slot pays
    for rule in range(len(board.rules)):
        if board.rules[rule, KIND] == AT_LEAST:
            paid |= board.notes[rule, _BIT] & ~mask
    found = 0
    for rule in range(len(board.rules)):
        bit = board.notes[rule, _BIT]
        waits_its_turn = paid > bit and 0 < _owed(board, lane, rule, slot, k) < _deadline(board, rule, k) - slot
        if bit & mask and not board.notes[rule, _PINNED] and not waits_its_turn:
            found |= 1 << rule
    return found


@lean
def note_unmet(report: Ints, found: int, slot: int) -> None:
    """A list's report is the length of its ranking, then each rule's first unmet slot, from 1, or 0."""
    for rule in range(len(report) - 1):
        if found >> rule & 1 and not report[rule + 1]:
            report[rule + 1] = slot + 1
