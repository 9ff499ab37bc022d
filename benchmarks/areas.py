"""Small areas with known truth: simworld beside two multilevel models, all post-stratified to the same cells.

    python benchmarks/areas.py [--rscript PATH] [--draws 10]

It needs NumPyro, and R with lme4, such as conda-forge's r-lme4. NumPyro samples the whole posterior. lme4's intervals
come from the normal approximation to its fixed and random effects together, and take its variances as known.
"""

import argparse
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import jax
import numpy as np
import numpyro
import pandas as pd
from numpyro.distributions import Binomial, HalfNormal, Normal
from scipy.special import expit

import simworld as sw

LME4 = """
suppressMessages(library(lme4))
people <- read.csv("people.csv"); cells <- read.csv("cells.csv")
model <- glmer(y ~ vote + sex + (1 | state) + (1 | age) + (1 | educ), people, binomial)
sds <- sapply(VarCorr(model), function(v) max(sqrt(v[1]), 1e-4))
levels <- lapply(cells[names(sds)], unique)
design <- function(rows) cbind(model.matrix(~ vote + sex, rows),
  do.call(cbind, lapply(names(sds), function(name) outer(rows[[name]], levels[[name]], "=="))))
effects <- unlist(lapply(names(sds), function(name) ranef(model)[[name]][levels[[name]], 1]))
mode <- c(fixef(model), ifelse(is.na(effects), 0, effects))
X <- design(people); p <- fitted(model)
precision <- crossprod(X * sqrt(p * (1 - p))) + diag(c(0, 0, 0, rep(1 / sds^2, lengths(levels))))
set.seed(1)
draws <- mode + backsolve(chol(precision), matrix(rnorm(length(mode) * 4000), length(mode)))
shares <- rowsum(plogis(design(cells) %*% draws) * cells$n, cells$state) / rowsum(cells$n, cells$state)[, 1]
ends <- apply(shares, 1, quantile, c(0.025, 0.975))
write.csv(data.frame(group = rownames(shares), share = rowMeans(shares), low = ends[1, ], high = ends[2, ]), "lme4.csv")
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rscript", default="Rscript")
parser.add_argument("--draws", type=int, default=10)
options = parser.parse_args()


def invented(rng, size, spread):
    """Fifty states of very different sizes. `spread` is what their past vote leaves unexplained, in log odds."""
    levels = {"state": [f"S{n}" for n in range(50)], "age": list("ABCD"), "educ": list("PQRS"), "sex": ["Man", "Woman"]}
    cells = pd.DataFrame(product(*levels.values()), columns=list(levels))

    def each(name, values):
        return cells[name].map(dict(zip(levels[name], values, strict=True)))

    cells["vote"] = each("state", rng.normal(0.5, 0.1, 50).round(4))
    cells["n"] = (1000 * each("state", rng.lognormal(0, 1, 50)) * rng.gamma(4, size=len(cells))).round()
    odds = 4 * (cells["vote"] - 0.5) + each("state", rng.normal(0, spread, 50)) + each("sex", [-0.15, 0.15])
    chances = expit(odds + each("age", rng.normal(0, 0.4, 4)) + each("educ", rng.normal(0, 0.4, 4)))
    reach = cells["n"] * each("educ", [0.5, 1, 1.5, 2])
    rows = rng.choice(len(cells), size, p=reach / reach.sum())
    people = cells.iloc[rows].assign(y=(rng.random(size) < chances.iloc[rows]).astype(int))
    truth = (chances * cells["n"]).groupby(cells["state"]).sum() / cells.groupby("state")["n"].sum()
    return people, cells, truth


def log_odds(vote, sex, codes, tried=None, yes=None):
    """The usual model of MRP, with weakly informative priors."""
    slopes = numpyro.sample("slopes", Normal(0, 2.5).expand([3]))
    odds = slopes[0] + slopes[1] * vote + slopes[2] * sex
    for name, count in (("state", 50), ("age", 4), ("educ", 4)):
        effects = numpyro.sample(f"{name} scale", HalfNormal(1)) * numpyro.sample(name, Normal().expand([count]))
        odds += effects[codes[name]]
    numpyro.sample("yes", Binomial(tried, logits=numpyro.deterministic("odds", odds)), obs=yes)


SAMPLER = numpyro.infer.MCMC(
    numpyro.infer.NUTS(log_odds), num_warmup=400, num_samples=1000, progress_bar=False, jit_model_args=True
)


def by_numpyro(people, cells):
    counts = people.groupby(level=0)["y"].agg(["size", "sum"]).reindex(cells.index, fill_value=0).to_numpy().T
    codes = {name: cells[name].factorize()[0] for name in ("state", "age", "educ")}
    vote, sex = (cells["vote"] - cells["vote"].mean()) / cells["vote"].std(), (cells["sex"] == "Man") - 0.5
    SAMPLER.run(jax.random.key(0), vote.to_numpy(), sex.to_numpy(), codes, *counts)
    yes = pd.DataFrame(expit(np.array(SAMPLER.get_samples()["odds"]).T)).mul(cells["n"], axis=0)
    shares = yes.groupby(cells["state"]).sum().div(cells.groupby("state")["n"].sum(), axis=0)
    ends = {"low": shares.quantile(0.025, axis=1), "high": shares.quantile(0.975, axis=1)}
    return pd.DataFrame({"share": shares.mean(axis=1), **ends}).rename_axis("group").reset_index()


for size, spread in ((1500, 0.3), (5000, 0.3), (5000, 0.15), (1500, 0.6)):
    found = []
    for draw in range(options.draws):
        people, cells, truth = invented(np.random.default_rng([size, draw]), size, spread)
        question = {"id": "y", "text": "Yes?", "options": {0: "No", 1: "Yes"}}
        survey = sw.read_survey({"profile": ["state", "age", "educ", "sex"], "questions": [question]}, people)
        with tempfile.TemporaryDirectory() as folder:
            run = sw.World(sw.read_cells(cells), sw.Mind(survey), db=f"{folder}/runs.db").survey(survey.questions)
            people.to_csv(Path(folder, "people.csv"))
            cells.to_csv(Path(folder, "cells.csv"))
            subprocess.run([options.rscript, "-"], input=LME4, text=True, cwd=folder, check=True, capture_output=True)
            both = {"simworld": run.shares("state").query("option == 'Yes'"), "lme4": pd.read_csv(f"{folder}/lme4.csv")}
        for name, rows in (both | {"NumPyro": by_numpyro(people, cells)}).items():
            real = rows["group"].map(truth)
            held = real.between(rows["low"], rows["high"])
            found.append((name, (rows["share"] - real).abs().mean(), (rows["high"] - rows["low"]).mean(), held.mean()))
    means = pd.DataFrame(found, columns=["model", "error", "width", "coverage"]).groupby("model").mean()
    for name in ("NumPyro", "lme4"):
        means.loc[f"ratio to {name}"] = means.loc["simworld"] / means.loc[name]
    print(f"{size:,} respondents, states' own spread {spread}", means.round(3), sep="\n", flush=True)
