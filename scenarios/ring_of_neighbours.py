"""Deliberate on a networkx graph, and follow the mean stance with Mesa's DataCollector."""

import mesa
import networkx as nx

import simworld as sw

gss = sw.datasets.gss_spending()
past, fresh = gss.split(0.5, seed=1)
mind = sw.Mind(fit=past, model="hf:HuggingFaceTB/SmolLM2-135M-Instruct")

stances = mesa.DataCollector(agent_reporters={"stance": lambda agent: agent.stance()})
world = sw.World(fresh.people.sample(4, seed=1), mind, graph=nx.cycle_graph(4), seed=1)
run = world.deliberate(gss.questions["natfare"], rounds=1, collector=stances)

for arm in ("debate", "monologue", "silent"):
    print(arm, run.collector(arm).get_agent_vars_dataframe().groupby("Step")["stance"].mean().tolist())
