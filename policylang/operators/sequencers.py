"""Sequencers turn a score into an order. Their kernels are shared by all policies."""

from policylang.limits import MAX_BEAM_WIDTH
from policylang.operators.ranges import NON_NEGATIVE, UNIT, Range
from policylang.operators.record import Concern, Kind, Operator, Parameter, Role

_SCORE = Parameter("score")
_VECTOR = Parameter("v", (Kind.VECTOR,), per_candidate=True)
_DIVERSITY = Parameter("diversity", within=UNIT, default=0.5)


def _beam_concern(score: Range, eps: Range, **_: object) -> Concern | None:
    if eps.hi == 0 or eps.hi <= score.width <= 1000 * eps.hi:
        return None
    hint = "`eps` is measured in the score's units: scale the score, as with `minmax({})`, or change `eps`"
    return Concern(0, "the score's range is far from the scale of `eps`", hint, is_error=False)


def _mmr_concern(score: Range, v: Range, diversity: Range) -> Concern | None:
    if 0.1 <= score.width <= 10:
        return None
    hint = "`mmr` weighs the score against a cosine in [0, 1]: scale it, as with `minmax({})`"
    return Concern(0, "the score's range is far from that of a cosine", hint, is_error=False)


SORT = Operator(
    name="sort",
    written="score",
    doc="A bare score is sorted, best first.",
    example="sim",
    role=Role.SEQUENCER,
    inputs=(_SCORE,),
)

RECORDS = (
    SORT,
    Operator(
        name="beam",
        doc=(
            "Mostra's beam search. Each slot may go to a candidate at most `eps` below the best one left; among those "
            "it favours candidates that serve the objectives, the less the more often each was served. An objective "
            "is a flag, or a number that counts where it is above 0."
        ),
        example="beam(sim; eps=0.15, objectives=[boost])",
        role=Role.SEQUENCER,
        inputs=(_SCORE,),
        keywords=(
            Parameter("eps", within=NON_NEGATIVE, default=0.05),
            Parameter("objectives", (Kind.OBJECTIVES,), default=()),
            Parameter("width", (Kind.COUNT,), within=Range(1, MAX_BEAM_WIDTH), default=4),
            Parameter("weight", within=NON_NEGATIVE, default=1),
        ),
        concern=_beam_concern,
    ),
    Operator(
        name="mmr",
        doc=(
            "Maximal marginal relevance. The best score goes first; then the best `(1 - diversity) * score - "
            "diversity * c`, where c is the largest cosine to a placed item, clipped to [0, 1]."
        ),
        example="signal embedding: vector[2]\nmmr(sim, embedding; diversity=0.7)",
        role=Role.SEQUENCER,
        inputs=(_SCORE, _VECTOR),
        keywords=(_DIVERSITY,),
        concern=_mmr_concern,
    ),
    Operator(
        name="dpp",
        doc=(
            "A greedy determinantal point process, as in pyversity 0.2. Each slot goes to the best `w^2 * r`, where "
            "`w = exp((1 - diversity) * zscore)` and r is the squared share of v's direction that the placed vectors "
            "do not span. Where nothing is left to span, and with `diversity=0`, it goes by score."
        ),
        example="signal embedding: vector[2]\ndpp(sim, embedding; diversity=0.7)",
        role=Role.SEQUENCER,
        inputs=(_SCORE, _VECTOR),
        keywords=(_DIVERSITY,),
    ),
    Operator(
        name="spread",
        doc=(
            "Each slot goes to the best `score * (floor + (1 - floor) * factor^p)`, where p counts the placed items "
            "of the candidate's group. The score must be proved at least 0."
        ),
        example="spread(popularity, artist)",
        role=Role.SEQUENCER,
        inputs=(
            Parameter(
                "score", within=NON_NEGATIVE, mend="a negative score would gain: write `max({}, 0)`, or shift it"
            ),
            Parameter("group", (Kind.CATEGORY,), may_be_absent=True),
        ),
        keywords=(Parameter("factor", within=UNIT, default=0.5), Parameter("floor", within=UNIT, default=0.25)),
    ),
)
