# The one list of exports. Editors and type checkers read it, and `__init__.py` imports each name on first use.
from . import datasets as datasets, graphs as graphs, panel as panel, rules as rules
from .core.errors import InputError as InputError, RunStopped as RunStopped, SimworldError as SimworldError
from .evaluate.arguments import ArgumentCoverage as ArgumentCoverage
from .evaluate.consistency import Consistency as Consistency
from .evaluate.distribution import DistributionMatch as DistributionMatch
from .evaluate.drift import Drift as Drift
from .evaluate.group_dynamics import Assortativity as Assortativity, GroupChange as GroupChange
from .evaluate.messages import MessageEffect as MessageEffect
from .evaluate.peers import PeerEffect as PeerEffect, StartDependence as StartDependence
from .evaluate.persons import PersonMatch as PersonMatch
from .evaluate.questionnaire import FormEffect as FormEffect
from .evaluate.real_change import ChangeFit as ChangeFit, RealChange as RealChange
from .evaluate.themes import Themes as Themes
from .evaluate.variation import Coherence as Coherence, Flattening as Flattening, Subjectivity as Subjectivity
from .evaluate.vignettes import VignetteEffect as VignetteEffect
from .experiments.ask import AskedQuestion as AskedQuestion, ask as ask
from .experiments.audit import Audit as Audit, audit as audit, load_sweep as load_sweep
from .experiments.compare import Comparison as Comparison, compare as compare
from .experiments.message_test import TextExperiment as TextExperiment
from .experiments.pool import Pool as Pool, load_pool as load_pool
from .experiments.sweep import Sweep as Sweep
from .minds.backends.base import Backend as Backend, Call as Call, RetryableError as RetryableError
from .minds.backends.registry import Provider as Provider
from .minds.backends.simple import SimpleBackend as SimpleBackend
from .minds.base import (
    BaseMind as BaseMind,
    Batch as Batch,
    Context as Context,
    MindMetadata as MindMetadata,
    Probabilities as Probabilities,
    RunRequest as RunRequest,
    Scene as Scene,
    Utterance as Utterance,
)
from .minds.calibration import Calibration as Calibration
from .minds.forecast.forecaster import Forecaster as Forecaster
from .minds.mind import Mind as Mind
from .minds.regression.segments import choose_segments as choose_segments
from .minds.settings import MindOptions as MindOptions, MindSettings as MindSettings
from .report.crosstab import Crosstab as Crosstab
from .simulation.agent import PersonaAgent as PersonaAgent
from .simulation.floor import Floor as Floor
from .simulation.protocols import Protocol as Protocol
from .study.interview import Interview as Interview
from .study.live import LiveModel as LiveModel
from .study.package import Package as Package
from .study.run import (
    Run as Run,
    delete_run as delete_run,
    load_run as load_run,
    query as query,
    resume as resume,
    runs as runs,
)
from .study_file.api import estimate_study as estimate_study, run_study as run_study, run_sweep as run_sweep
from .survey.io.cells import read_cells as read_cells
from .survey.io.survey_file import read_survey as read_survey
from .survey.population import Population as Population
from .survey.question import Item as Item, Question as Question, Questions as Questions
from .survey.shares import read_shares as read_shares
from .survey.survey import Survey as Survey
from .train.adapter import train_adapter as train_adapter
from .train.forecaster import train_forecaster as train_forecaster
from .validation.backtest import backtest as backtest
from .validation.character.check import check_character as check_character
from .validation.check import ModelCheck as ModelCheck, check_model as check_model
from .validation.experiments import backtest_experiments as backtest_experiments
from .validation.listening import check_listening as check_listening
from .world import DeliberationOptions as DeliberationOptions, World as World

__version__: str
