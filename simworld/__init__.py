"""Simulate survey respondents and deliberating citizens, and hold them to real people."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simworld import panel
    from simworld.core.errors import InputError, RunStopped, SimworldError
    from simworld.evaluate.arguments import ArgumentCoverage
    from simworld.evaluate.change_fit import ChangeFit
    from simworld.evaluate.coherence import Coherence
    from simworld.evaluate.consistency import Consistency
    from simworld.evaluate.drift import Drift
    from simworld.evaluate.dynamics import Assortativity, GroupChange
    from simworld.evaluate.flattening import Flattening
    from simworld.evaluate.forms import FormEffect
    from simworld.evaluate.match import DistributionMatch
    from simworld.evaluate.peers import PeerEffect, StartDependence
    from simworld.evaluate.persons import PersonMatch
    from simworld.evaluate.replay import RealChange
    from simworld.evaluate.subjectivity import Subjectivity
    from simworld.minds.base import BaseMind, Batch
    from simworld.minds.mind import Mind
    from simworld.study.auditing import Audit, audit, load_sweep
    from simworld.study.backtesting import backtest
    from simworld.study.character import check_character
    from simworld.study.comparing import Comparison, compare
    from simworld.study.listening import check_listening
    from simworld.study.loading import estimate_study, run_study, run_sweep
    from simworld.study.pool import Pool, load_pool
    from simworld.study.resuming import resume
    from simworld.study.run import Run, delete_run, load_run, query, runs
    from simworld.study.segments import choose_segments
    from simworld.study.sweeping import Sweep
    from simworld.study.training import train_adapter
    from simworld.study.world import World
    from simworld.survey import datasets
    from simworld.survey.loading import read_survey
    from simworld.survey.population import Population
    from simworld.survey.question import Question
    from simworld.survey.shares import read_shares
    from simworld.survey.survey import Survey
    from simworld.world import graphs, rules
    from simworld.world.agent import PersonaAgent
    from simworld.world.protocols import Protocol

# Each name is imported on first use, so that `import simworld` and `simworld --help` are instant.
_HOMES = {
    "core.errors": ("InputError", "RunStopped", "SimworldError"),
    "evaluate.consistency": ("Consistency",),
    "evaluate.drift": ("Drift",),
    "evaluate.forms": ("FormEffect",),
    "evaluate.match": ("DistributionMatch",),
    "evaluate.coherence": ("Coherence",),
    "evaluate.flattening": ("Flattening",),
    "evaluate.persons": ("PersonMatch",),
    "evaluate.subjectivity": ("Subjectivity",),
    "evaluate.arguments": ("ArgumentCoverage",),
    "evaluate.change_fit": ("ChangeFit",),
    "evaluate.dynamics": ("Assortativity", "GroupChange"),
    "evaluate.peers": ("PeerEffect", "StartDependence"),
    "evaluate.replay": ("RealChange",),
    "study.auditing": ("Audit", "audit", "load_sweep"),
    "minds.base": ("BaseMind", "Batch"),
    "minds.mind": ("Mind",),
    "panel": ("panel",),
    "study.pool": ("Pool", "load_pool"),
    "study.character": ("check_character",),
    "study.training": ("train_adapter",),
    "study.comparing": ("Comparison", "compare"),
    "study.sweeping": ("Sweep",),
    "study.listening": ("check_listening",),
    "study.loading": ("estimate_study", "run_study", "run_sweep"),
    "study.resuming": ("resume",),
    "study.run": ("Run", "delete_run", "load_run", "query", "runs"),
    "study.backtesting": ("backtest",),
    "study.segments": ("choose_segments",),
    "study.world": ("World",),
    "survey.datasets": ("datasets",),
    "survey.loading": ("read_survey",),
    "survey.population": ("Population",),
    "survey.question": ("Question",),
    "survey.shares": ("read_shares",),
    "survey.survey": ("Survey",),
    "world.agent": ("PersonaAgent",),
    "world.protocols": ("Protocol",),
    "world.rules": ("rules",),
    "world.graphs": ("graphs",),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            module = import_module(f"simworld.{home}")
            return module if home.rpartition(".")[2] == name else getattr(module, name)
    raise AttributeError(f"module 'simworld' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
