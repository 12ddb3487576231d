"""What moves between two policies' rankings of the same lists."""

from typing import Any

import numpy as np
import polars as pl

from policylang.execution.ranking import RankedLists
from policyrun.offline.study.metrics import discounts
from policyrun.offline.study.pools import Pools


def compare_rankings(pools: Pools, old: RankedLists, new: RankedLists, group: str | None, most: int) -> dict[str, Any]:
    """A slot's exposure is 1 / log2(slot + 1). A list's movement is the share of its exposure that changes hands."""
    before, after = np.zeros((2, len(pools.rows)))
    before[old.rows], after[new.rows] = discounts(old), discounts(new)
    starts = pools.bounds[:-1]
    movement = np.add.reduceat(np.abs(after - before), starts) / np.add.reduceat(after + before, starts).clip(1e-300)
    entered, left = (before == 0) & (after > 0), (before > 0) & (after == 0)
    changed = np.argsort(-movement, kind="stable")[: min(most, np.count_nonzero(movement))]
    names = next((pools.texts(name) for name in ("track", "id", "item") if pools.has(name)), None)

    def served(ranked: RankedLists, index: int) -> list[str]:
        places = ranked.rows[ranked.lengths[:index].sum() :][: ranked.lengths[index]]
        return (
            [f"row {row + 1}" for row in pools.rows[places]] if names is None else names[places].fill_null("").to_list()
        )

    return {
        "version": 1,
        "lists": len(starts),
        "lists_changed": int(np.count_nonzero(movement)),
        "lists_with_other_rows": int(np.count_nonzero(np.add.reduceat(entered | left, starts))),
        "lists_with_another_first": int(np.count_nonzero(np.add.reduceat((before == 1) != (after == 1), starts))),
        "rows_served": len(new.rows),
        "rows_newly_served": int(entered.sum()),
        "exposure_moved": float(movement.mean()),
        "group": group,
        **(_winners_and_losers(pools.texts(group), before, after, most) if group else {"gains": [], "losses": []}),
        "most_changed": [
            {
                "list": pools.keys[index],
                "moved": float(movement[index]),
                "old": served(old, index),
                "new": served(new, index),
            }
            for index in changed.tolist()
        ],
    }


def _winners_and_losers(groups: pl.Series, before: Any, after: Any, most: int) -> dict[str, Any]:
    """Each group's share of all exposure."""
    table = pl.DataFrame({"name": groups, "old": before / max(before.sum(), 1), "new": after / max(after.sum(), 1)})
    shares = table.group_by("name").sum().with_columns(change=pl.col("new") - pl.col("old")).sort("change", "name")
    return {
        "gains": shares.filter(pl.col("change") > 1e-12).reverse().head(most).to_dicts(),
        "losses": shares.filter(pl.col("change") < -1e-12).head(most).to_dicts(),
    }
