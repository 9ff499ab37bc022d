"""What is learned from the fit for one run, and the form in which the run stores it."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from simworld.core.io import pack, unpack
from simworld.minds.regression.copula import GaussianCopula
from simworld.minds.regression.design import Term
from simworld.minds.regression.features import Features
from simworld.minds.regression.learner import Regression, Setup
from simworld.minds.regression.logit import START, Variances
from simworld.minds.regression.update import Update

FORMAT_VERSION = 2
_KIND = "set of fitted parameters"


@dataclass
class Derivation:
    """How an item's coefficients were come by, which is what their error follows from."""

    own: Regression  # in the personas' features
    teacher: int = 0  # the number of the features in which the answers were fitted
    lesson: Regression | None = None  # that fit, if `own` only imitates it
    update: Update | None = None
    skew: float = 0.0  # the largest gap between those who answered and the rest


@dataclass
class Parameters:
    """It is stored, so that a resumed run fits nothing again. Those of the first format have no `derivations`."""

    features: list[Features]  # the personas' first, and then any from which pilots were learned
    priors: list[np.ndarray | None]  # for each of those, any prior that the other questions gave
    coefficients: dict[str, np.ndarray]  # by item key
    linked: list[str]  # the keys of the items in `copula`
    copula: GaussianCopula
    derivations: dict[str, Derivation] = field(default_factory=dict)
    as_of: str | None = None
    about: dict[str, dict[str, Any]] = field(default_factory=dict)  # by question id: what to store with its basis
    notes: list[str] = field(default_factory=list)

    def terms(self, key: str) -> list[Term]:
        """Those whose cells follow the features in an item's coefficients."""
        return self.derivations[key].own.terms if key in self.derivations else []

    def to_bytes(self) -> bytes:
        arrays = {f"item{n}": values for n, values in enumerate(self.coefficients.values())} | {
            "root": self.copula.root
        }

        def kept(regression: Regression, name: str) -> dict[str, Any]:
            arrays[name] = np.concatenate([regression.coefficients.ravel(), *map(np.ravel, regression.variances)])
            terms = [(term.factors, term.keys.tolist()) for term in regression.terms]
            return {"setup": asdict(regression.setup), "terms": terms, "shape": regression.coefficients.shape}

        derivations = [
            {"own": kept(each.own, f"own{n}"), "lesson": each.lesson and kept(each.lesson, f"lesson{n}")}
            | {"teacher": each.teacher, "update": each.update and asdict(each.update), "skew": each.skew}
            for n, each in enumerate(self.derivations.values())
        ]
        for n, (features, prior) in enumerate(zip(self.features, self.priors, strict=True)):
            arrays |= {f"means{n}": features.means, f"patterns{n}": features.components}
            arrays |= {} if prior is None else {f"prior{n}": prior}
        about = {"features": [each.described() for each in self.features], "items": list(self.coefficients)}
        about |= {"derivations": derivations, "linked": self.linked, "orders": [x.tolist() for x in self.copula.orders]}
        return pack(
            _KIND, FORMAT_VERSION, about | {"as_of": self.as_of, "errors": self.about, "notes": self.notes}, arrays
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "Parameters":
        about, arrays = unpack(_KIND, FORMAT_VERSION, data)
        if "features" not in about:
            about["features"] = [{"fields": about["fields"], "inputs": about["inputs"]}]
            arrays |= {"means0": arrays["means"], "patterns0": arrays["patterns"]}

        def restored(saved: dict[str, Any], name: str) -> Regression:
            terms = [Term(tuple(factors), np.array(keys, np.int64)) for factors, keys in saved["terms"]]
            coefficients, rest = np.split(arrays[name], [np.prod(saved["shape"])])
            rest, cells = rest.reshape(-1, len(START)), sum(len(term.keys) for term in terms)
            variances = Variances(*np.split(rest, [len(rest) - len(terms) - cells, len(rest) - len(terms)]))
            return Regression(Setup(**saved["setup"]), terms, coefficients.reshape(saved["shape"]), variances)

        derivations = {}
        for n, each in enumerate(about.get("derivations", ())):
            lesson = each["lesson"] and restored(each["lesson"], f"lesson{n}")
            update = each["update"] and Update(**each["update"])
            own = restored(each["own"], f"own{n}")
            derivations[about["items"][n]] = Derivation(own, each["teacher"], lesson, update, each["skew"])
        features = [
            Features(means=arrays[f"means{n}"], components=arrays[f"patterns{n}"], **each)
            for n, each in enumerate(about["features"])
        ]
        return cls(
            features,
            [arrays.get(f"prior{n}") for n in range(len(features))],
            {key: arrays[f"item{n}"] for n, key in enumerate(about["items"])},
            about["linked"],
            GaussianCopula(arrays["root"], [np.array(each) for each in about["orders"]]),
            derivations,
            about.get("as_of"),
            about["errors"],
            about.get("notes", []),
        )
