"""Answer a question with three voices that stand for a pool. A real study would take the default pool of 60."""

import simworld as sw

gss = sw.datasets.gss_spending()
world = sw.World(gss.people, sw.Mind(model="hf:HuggingFaceTB/SmolLM2-135M-Instruct"), seed=1)
pool = world.pool(6, ["Should we spend more on welfare?", "Should we spend more on the military?"])

print(pool.ask("Should the government spend more on space exploration?", k=3))
