"""The closing vote."""

import pandas as pd

from simworld.core.errors import InputError
from simworld.evaluate.base import ALL
from simworld.evaluate.units import groups
from simworld.store.reader import StoredRun

_ABSTAIN = "(abstain)"


def tally(run: StoredRun) -> pd.DataFrame:
    """One person, one vote, whatever the survey weights. An option wins with more votes than any other."""
    votes = run.query("SELECT * FROM v_votes WHERE run_id = :run_id").rename(columns={"question_id": "question"})
    if votes.empty:
        raise InputError(f"run {run.id} has no closing vote. Set `vote: true`, and finish the run.")
    rooms = pd.concat(
        part.assign(group=groups(run, str(arm))[part["replicate"], part["persona_id"]] + 1)
        for arm, part in votes.groupby("arm", sort=False)
    )
    keys = ["question", "arm", "replicate", "group"]
    both = pd.concat([rooms.assign(group=ALL), rooms.sort_values("group").astype({"group": str})])
    table = both.fillna({"vote": _ABSTAIN}).groupby([*keys, "vote"], sort=False).size().reset_index(name="votes")
    table["cast"] = table["votes"].where(table["vote"] != _ABSTAIN)
    cast = table.groupby(keys, sort=False)["cast"]
    table["share"], table["wins"] = table["cast"] / cast.transform("sum"), cast.rank(ascending=False) == 1
    table["cell"] = cast.ngroup()
    return table.sort_values(["cell", "cast"], ascending=[True, False], ignore_index=True).drop(
        columns=["cast", "cell"]
    )
