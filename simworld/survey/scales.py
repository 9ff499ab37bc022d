"""The order in which labels belong: the steps of a scale in English, and bands of amounts.

A step is read as a degree, such as "somewhat", of one of at most two poles. Any words may name the poles, so a scale
need not be known here. The lists of poles only say which end is the low one, and let wordier labels be matched.
"""

import re
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from simworld.core.text import normalise_label
from simworld.survey import amounts
from simworld.survey.non_answers import is_declined
from simworld.survey.question import is_non_answer

_PLAIN = 3.0  # the degree of a pole by itself
_DEGREES = {
    -9.0: "never|none|nothing|nobody|no one|not at all",
    -6.0: "almost never|hardly ever|almost none|almost nothing|hardly any|hardly at all|very rarely|very seldom",
    -2.0: "rarely|seldom|very little|very few|hardly|barely",
    1.0: "slightly|a little bit|a little|little|a bit|lean|leaning|a few|few|mildly"
    "|once in a while|now and then|occasionally|small|mild|minor",
    2.0: "somewhat|some|sometimes|something|sort of|kind of|tend to|partly|partially|part of"
    "|probably|possibly|more or less",
    2.4: "moderately|moderate|fairly|a fair amount|reasonably|pretty|rather|half",
    2.7: "quite|mostly|mainly|largely|generally",
    3.3: "quite a bit|quite a lot|a good bit|a good deal|considerably|many|large|major",
    3.6: "usually|most|regularly",
    4.0: "very|much|very much|a lot|lots|far|strongly|strong|highly|really|greatly",
    4.4: "a great deal|great deal|very strongly|great|very large",
    4.8: "almost always|nearly always|just about always|almost all|nearly all|almost everything|very great",
    5.0: "extremely|definitely|certainly",
    6.0: "completely|complete|totally|total|everything|entirely|absolutely|fully|always|all|as possible|constantly",
}
_STRENGTH = {phrase: degree for degree, phrases in _DEGREES.items() for phrase in phrases.split("|")}
_DEGREE = re.compile(rf"\b({'|'.join(sorted(_STRENGTH, key=len, reverse=True))})\b")
_PLAINER = {
    r"\(.*?\)|\bto an?\b|\bextent\b|\bdegree\b": " ",
    r"n't\b|\bcannot\b": " not",
    r"\b(excellent|outstanding)\b": "extremely good",
    r"\b(terrible|awful)\b": "extremely bad",
    r"\blove\b": "extremely like",
    r"\bhate\b": "extremely dislike",
    r"\bfrequently\b": "often",
    r"\b(essential|crucial)\b": "completely important",
    r"\btoo (much|many)\b": "excessive",
    r"\btoo (little|few)\b|\bnot enough\b": "insufficient",
    r"\bnot (\w+) enough\b": r"not \1",
    r"\bnot (too|so|that|particularly|especially)\b": "not very",
    r"^no\b(?!$|,)": "none",
    r"\b(not|nothing|none|no)\b(.*)\bat all\b": r"not at all \2",
}
_MIDDLE = re.compile(
    r"\b(neither|neutral|same|equal(ly)?|as much as|about right|right (amount|weight|number|level)|mixed|in the middle"
    r"|middle of|in between|unchanged|roughly|indifferent"
    r"|uncertain whether|evenly|half and half|might or might not|no (change|difference|effect))\b"
    r"|^not \w+ ?(/|nor) ?\w+$|^(only |just )?(fair|average|medium|moderate|ok(ay)?|so-so|maybe|just right|enough)$"
)
_UNSURE = re.compile(r"unsure|not sure|undecided|uncertain|(it )?depends|neither|both")
_STAYING = re.compile(
    r"(stay|remain|keep|kept|le[fa]|ha[sdv]|feel|treat)\w*|no[wr]?|both|as|they|just|road|on|for|towards?"
)
_EXEMPT = re.compile(
    r"^(no (?!more|less)\w|other\b|none of (these|the above))|\b(never had|(do|did) ?n[o']?t (have|use|own|work))\b"
)
_LOW = set(
    """disagree disapprove oppose opposes opposed against bad badly poor poorly worse less fewer lower low negative
    false difficult hard harder decrease decreased decreasing reduce reduced weak weaker insufficient dislike liberal
    no below""".split()  # noqa: SIM905
)
_HIGH = set(
    """agree approve favor favour favors support supports good well better more higher high positive true easy easier
    increase increased increasing stronger excessive like conservative yes above""".split()  # noqa: SIM905
)
_FILLER = set("a an the of to it is are be i do does would or and in by at my only about amount time too".split())  # noqa: SIM905
_WORD = re.compile(r"[^\W_]+")
_LONG_WORDS = "somewhat extremely moderately strongly slightly definitely probably several always almost never nearly"
_LONG_WORDS += " sometimes usually occasionally neither little month"
_SHORT = {"def": "definitely", "prob": "probably", "mod": "moderately", "sev": "several", "wk": "week", "mo": "month"}
_SHORT |= {"lt": "less than", "gt": "more than", "thn": "than", "x": "times", "mre": "more", "v": "very"}
_MOST_STEPS = 30


class _Step(NamedTuple):
    degree: float  # below 0 if it denies its pole
    words: tuple[str, ...]


class Scale(NamedTuple):
    """Some labels in order."""

    steps: list[str]  # from low to high
    off: list[str]  # those that have no place on it, such as "Don't know"


def is_scale(labels: Sequence[str]) -> bool:
    """Whether these are the steps of a scale, listed from one end to the other, beside any "don't know"."""
    on = [label for label in labels if not is_non_answer(label)]
    return (found := scale_of(on)) is not None and found.steps in (on, on[::-1])


def scale_of(labels: Sequence[str]) -> Scale | None:
    """The scale that these labels make, or None unless each step has a place of its own."""
    on = [label for label in labels if not is_declined(label)]
    if not 2 <= len(on) <= _MOST_STEPS:
        return None
    texts = {label: _WORD.sub(lambda word: _spelt(word[0]), normalise_label(label)) for label in on}
    # "Not sure" is the middle only of a scale that has no other, and "No car" is off it only if it fits nowhere.
    sure = [label for label in on if not _UNSURE.fullmatch(texts[label])]
    asked = [label for label in sure if not _EXEMPT.search(texts[label])]
    for kept in (each for each in (on, sure, asked) if each is on or len(each) >= 3):
        if steps := _in_order({label: texts[label] for label in kept}):
            return Scale(steps, [label for label in labels if label not in kept])
    # A long scale may have one way out in words of its own, such as "Works from home".
    ways_out = [label for label in asked if len(asked) > 4 and _is_unrelated(texts[label], texts.values())]
    if len(ways_out) == 1 and (steps := _in_order({x: texts[x] for x in asked if x not in ways_out})):
        return Scale(steps, [label for label in labels if label not in steps])
    return None


def natural_order(labels: Sequence[str]) -> list[str]:
    """The labels as a table should list them. Bands and scales are put in order, unless they are, either way.

    Labels such as "Refused" follow them. Any other set of labels is left as it is.
    """
    found = amounts.places(labels)
    if 2 * len(found) > len(labels):
        ordered = sorted(found, key=found.__getitem__)
    else:
        ordered = scale.steps if (scale := scale_of(labels)) else []
    on = set(ordered)
    given = [label for label in labels if label in on]
    is_turned = given == ordered[::-1] and given != sorted(given)
    return (given if is_turned else ordered) + [label for label in labels if label not in on]


def _in_order(texts: dict[str, str]) -> list[str]:
    """The labels from low to high, as amounts or else as degrees. Nothing unless each has a place of its own."""
    by_text = amounts.places(list(texts.values()))
    found: dict[str, tuple[float, ...]] = {label: by_text[text] for label, text in texts.items() if text in by_text}
    if len(found) < len(texts):
        found = {label: (place,) for label, place in _places(texts).items()}
    return sorted(texts, key=found.__getitem__) if len(set(found.values())) == len(texts) else []


def _is_unrelated(text: str, among: Collection[str]) -> bool:
    """Whether a label is a phrase that shares no word with the others, and has no number or word of degree in front."""
    own = set(_step(text).words)
    others = {word for each in among if each != text for word in _step(each).words}
    is_step = _DEGREE.match(text) or _MIDDLE.search(text) or re.search(r"\d", text) or own & (_LOW | _HIGH)
    return len(own) > 1 and own.isdisjoint(others) and not is_step


def _places(texts: dict[str, str]) -> dict[str, float]:
    """Each label's place, or nothing if they are not the degrees of one or two poles."""
    middles = [label for label, text in texts.items() if _MIDDLE.search(text) or _UNSURE.fullmatch(text)]
    steps = {label: _step(text) for label, text in texts.items() if label not in middles}
    if len(steps) < 2 or len(middles) > 2:
        return {}
    is_graded = len({abs(each.degree) for each in steps.values()}) > 1
    signs = _known_signs(steps)
    if not signs:
        # Two names and "Neither" are no scale, unless the names come in degrees.
        vague = all(_UNSURE.fullmatch(texts[label]) for label in middles)
        is_denial = any(each.degree < 0 for each in steps.values())
        signs = _found_signs(steps) if is_graded or is_denial or not vague else {}
    # Between two sentences, "Unsure" is as likely to be a way out as a middle.
    is_wordy = any(len(each.words) > 2 for each in steps.values())
    if not signs or (is_wordy and not is_graded and any(_UNSURE.fullmatch(texts[label]) for label in middles)):
        return {}
    known = {word for each in steps.values() for word in each.words}
    if any(len(_strange_words(texts[label], known)) > 1 for label in middles):
        return {}
    places = {label: _signed(each, signs[label]) for label, each in steps.items()}
    # A denial and the other pole lie on the same side, and nothing tells which is further out.
    denied = [place for label, place in places.items() if signs[label] > 0 and -6 < place < 0]
    if any(denial <= place < 0 for denial in denied for label, place in places.items() if signs[label] < 0):
        return {}
    if len(middles) == 2 and {texts[label] for label in middles} == {"fair", "average"}:
        return places | {label: -0.5 * (texts[label] == "fair") for label in middles}
    # On a scale that runs from nothing upwards, the middle is a moderate degree.
    has_two_ends = min(signs.values()) < 0 or any(-6 < place <= -2.4 or place == -5 for place in places.values())
    if middles and not has_two_ends and not all(re.fullmatch("moderate|medium|neutral", texts[x]) for x in middles):
        return {}
    weak = any(0 < place <= 1 for place in places.values())
    return places | dict.fromkeys(middles, 0.0 if has_two_ends or ("neutral" in texts.values() and not weak) else 2.2)


def _strange_words(middle: str, known: set[str]) -> list[str]:
    """Those of a middle step that the other steps do not have. "Same" is no middle in "Has a same-sex partner"."""
    words = (word for word in _step(_MIDDLE.sub(" ", middle)).words if not _STAYING.fullmatch(word))
    return [word for word in words if not any(_alike((word,), (other,)) for other in known)]


def _signed(step: _Step, sign: int) -> float:
    # "No, probably not" denies once, and "Yes, but not much" is still a yes.
    if "yes" in step.words and -6 < step.degree < 0:
        return 0.5
    return -abs(step.degree) if sign < 0 and "no" in step.words else sign * step.degree


def _step(text: str) -> _Step:
    for pattern, plain in _PLAINER.items():
        text = re.sub(pattern, plain, text)
    text = " ".join(_WORD.findall(text))
    found, denial = list(_DEGREE.finditer(text)), re.search(r"\bnot\b(?! at all)", text)
    degree = _STRENGTH[found[-1][0]] if found else _PLAIN
    if len(found) > 1:  # as in "very small", and "some but not much"
        first = _STRENGTH[found[0][0]]
        degree, denial = (first, None) if denial and found[0].end() <= denial.start() else (degree, denial)
        degree = degree + (0.3 if degree >= _PLAIN else -0.3) * (first >= 4 and degree != first)
    if denial and found and denial.start() < found[0].start() and degree > _PLAIN:
        degree = 1.5 if found[0][0] == "strongly" else -1.0
    elif denial:
        degree = -abs(degree)
    words = (word for word in _DEGREE.sub(" ", text).split() if word not in _FILLER and word not in ("not", "but"))
    return _Step(degree, tuple(words))


def _spelt(word: str) -> str:
    """A word of degree or of time in full, if it has a slip in it or has lost its vowels, as in an old archive."""
    if word in _SHORT or word in _STRENGTH or len(word) < 4:
        return _SHORT.get(word, word)
    for whole in _LONG_WORDS.split():
        is_slip = len(word) > 5 and SequenceMatcher(None, word, whole).ratio() > 0.85 and word[0] == whole[0]
        is_cut = len(word) < len(whole) and re.fullmatch(re.sub(r"(?<=.)([aeiou])", r"\1?", whole), word)
        if is_slip or is_cut:
            return whole
    return word


def _known_signs(steps: dict[str, _Step]) -> dict[str, int]:
    """Which pole each step is of, if each names just one listed pole, besides any that they all name."""
    shared = set.intersection(*(set(each.words) for each in steps.values()))
    signs = {}
    for label, each in steps.items():
        own = set(each.words) - shared
        if bool(own & _LOW) != bool(own & _HIGH):
            signs[label] = -1 if own & _LOW else 1
        elif each.degree < -5 and not own:
            signs[label] = 1
    rests = [set(each.words) - shared - _LOW - _HIGH for each in steps.values()]
    # "More parks" and "Less traffic" are of different things.
    is_one_thing = len({frozenset(each) for each in rests if each}) <= max(1, len(steps) / 2)
    return signs if len(signs) == len(steps) and len(set(signs.values())) == 2 and is_one_thing else {}


def _found_signs(steps: dict[str, _Step]) -> dict[str, int]:
    """Which pole each step is of, going by the words that the steps share. Nothing if there are over two."""
    named = [each.words for each in steps.values() if each.words]
    # Among bare degrees, one label with other words is more likely something else than the plain degree.
    if len(named) == 1 and len(steps) > 2 and named[0] not in (("often",), ("yes",)):
        return dict.fromkeys(steps, 1) if all(each.degree != _PLAIN for each in steps.values()) else {}
    if len(set(named)) == 1 or all(_alike(named[0], each) for each in named):
        return dict.fromkeys(steps, -1 if named and set(named[0]) <= _LOW and len(named) == len(steps) else 1)
    shared = set.intersection(*map(set, named))
    for drop in (shared, set()):  # the poles may differ only in the order of their words
        poles: list[tuple[str, ...]] = []
        own = {label: tuple(w for w in each.words if w not in drop) for label, each in steps.items()}
        for words in (own[label] for label, each in steps.items() if each.words):
            poles += [] if any(_alike(words, pole) for pole in poles) else [words]
        if len(poles) == 2 and all(each.words or each.degree < -5 for each in steps.values()):
            low, high = sorted(poles, key=lambda pole: (not _is_low(pole), -len("".join(pole)), pole))
            signs = {label: -1 if steps[label].words and _alike(own[label], low) else 1 for label in steps}
            degrees = [{each.degree for label, each in steps.items() if signs[label] == s} for s in (-1, 1)]
            # Words that are not plainly opposites must show it by coming in the same degrees.
            is_mirrored = degrees[0] == degrees[1]
            is_opposite = _is_low(low) and any(word.endswith(other) for word in low for other in high)
            return signs if is_opposite or is_mirrored or min(map(len, degrees)) > 1 else {}
    return {}


def _is_low(words: tuple[str, ...]) -> bool:
    return any(word in _LOW or re.match(r"(un|dis|in|im|ir|non)[a-z]{4}", word) for word in words)


def _alike(ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool:
    """Whether two labels name one pole. One may be shorter, or cut short as archives cut them."""

    def same(word: str, other: str) -> bool:
        short, long = sorted((word, other), key=len)
        letters = iter(long)
        is_cut = len(short) > 2 and short[0] == long[0] and (short[:3] == long[:3] or len(short) > 0.6 * len(long))
        return (
            short == long
            or (len(short) > 7 and short[:-1] == long[: len(short) - 1])
            or (is_cut and all(letter in letters for letter in short))
        )

    fewer, more = sorted((ours, theirs), key=len)
    rest = iter(more)
    return bool(fewer) == bool(more) and all(any(same(word, other) for other in rest) for word in fewer)
