"""Fit on half of a real survey, simulate the other half, and score the result by party."""

import simworld as sw

gss = sw.datasets.gss_spending()
past, fresh = gss.split(0.5, seed=1)

poll = sw.World(fresh.people, sw.Mind(fit=past), seed=1).survey(gss.questions)
scores = poll.evaluate(sw.DistributionMatch(fresh, by="party"))
print(scores.query("metric == 'tv' and question == 'all'")[["by", "group", "value", "low", "high", "baseline"]])
