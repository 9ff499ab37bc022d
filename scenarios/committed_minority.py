"""How far does a minority that never budges move everyone else? A sweep over its size, on a small-world graph."""

import simworld as sw

gss = sw.datasets.gss_spending()
past, fresh = gss.split(0.5, seed=1)
question = gss.questions["natspac"]

world = sw.World(fresh.people.sample(300, seed=1), sw.Mind(fit=past), graph=sw.graphs.small_world(6), seed=1)
sweep = world.sweep(
    question,
    over={"arms.minority.committed.share": [0.05, 0.15, 0.25]},
    rounds=8,
    rule=sw.rules.BoundedConfidence(confidence=0.5),
    arms={"debate": {}, "minority": {"committed": {"answer": question.options[-1], "share": 0.05}}},
    replicates=4,  # the graph is connected, so only whole runs of it are independent
    name="minority",
)

scores = sweep.evaluate(sw.PeerEffect("minority", control="debate")).query("metric == 'peer_shift'")
print(scores[["arms.minority.committed.share", "value", "low", "high", "basis"]].round(3).to_string(index=False))
