"""Guessing what each column is for: the id, the weight, the profile, or nothing that should be simulated."""

import re

import numpy as np

from simworld.core.text import normalise_label, normalise_name
from simworld.survey.io.table import Column, Table
from simworld.survey.io.values import MOST_OPTIONS, Values, held, numbers_of

# Each tool's own columns, by their names or headings with only letters and digits left.
_OWN_COLUMNS = {
    "Qualtrics": "(start|end|recorded)date|durationinseconds|responseid|externalreference|distributionchannel"
    "|userlanguage|q(recaptcha|relevantid|ballotbox|straightlining|unanswered|duplicate)\\w*|responsetype",
    "SurveyMonkey": "respondentid|collectorid|customdata\\d*|date(created|modified)",
    "Google Forms": "timestamp",
    "Microsoft Forms": "(start|completion|lastmodified)time|totalpoints|quizfeedback|gradepostedtime",
    "LimeSurvey": "submitdate|lastpage|startlanguage|datestamp|refurl|referrerurl|(interview|total|group)time\\w*"
    "|date(submitted|started|lastaction)|questiontime\\w*",
    "REDCap": "redcap\\w+|surveyidentifier|surveytimestamp|eventname|repeatinst(rument|ance)",
    "Kobo": "deviceid|subscriberid|simserial|submission(time|date)|validationstatus|submittedby"
    "|(meta)?instance(id|name)|(meta)?rootuuid|formhubuuid|uuid",
    "Prolific": "submissionid|(started|completed|reviewed|archived)at|timetaken|completioncode|totalapprovals",
}
_OWN = re.compile("|".join(_OWN_COLUMNS.values()))
_OWN_SHAPES = re.compile(
    r"_[a-z_]+|\w+_(timestamp|DO(_\w+)?|Browser|Version|Resolution|Operating System)|(Points|Feedback) - .+"
)
_COMPLETE = re.compile(r"\w+_complete|complete\?( \(column \d+\))?")  # REDCap's, if it holds only these
_COMPLETIONS = ({"0", "1", "2"}, {"incomplete", "unverified", "complete"})
# How an archive's sample was drawn and interviewed.
_DESIGN = re.compile(
    r"v?psu|v?strat(um|a)?|cluster|ballot|(form|device type|lang|mode|interview (start|end))( w\d+)?|enumerator"
    r"|interviewer( id| number)?|.*\b(variance (unit|stratum)|sampling (unit|stratum|probability)|interview length)\b.*"
)
# These are a tool's only beside others that are.
_PERHAPS_OWN = re.compile(r"status|progress|finished|duration|seconds|seed|token|start|end|today|language|score|audit")
_TEST_ROWS = ("survey preview", "preview", "survey test", "spam", "survey preview spam", "imported spam", "test")
_TEST_CODES = ("1", "2", "8", "9", "12", "17")  # of Qualtrics's Status

_ID = re.compile(
    r"(^|[ _.])id$|^(resp(ondent|onse)?|case|record|user|person|participant|uniq)[ _]?(id|number|no)?$|^_?uuid$"
    r"|^(idno|mrn|qkey)$|^[^?]*\b(respondent('s)?|case) (id|identification number)\b[^?]*$"
)
_WEIGHT = re.compile(r"(\b|[_\d])(weights?|wgt|wght|wt)(\b|[_\d])|^(wtss|weight|wgt)|(weight|wgt|wght|[^aeo]wt)\d*$")
_BODY = re.compile(
    r"kg|kilo|lbs?(\b|_)|pounds|stone|gram|body|birth|your|you\b|gain|los[es]|baby|(over|under)weight|ideal|height|\?"
)
_FINAL = re.compile(r"anweight|pspwght|wtss(all|ps)|final")  # where a file has several weights
_PERSONAL = re.compile(
    r"((your|my|home|work|contact|respondent|recipient|location|start|store) ?)*"
    r"(e ?mail( address)?|(tele|cell ?|mobile )?phone( ?(number|no))?|mobile( number)?|tel"
    r"|(first|last|full|sur|user|given|family)? ?name|(street )?address( \d)?|street|ip ?(addr(ess)?)?|gps\b.*|geopoint"
    r"|coordinates|(.* )?(latitude|longitude|altitude)|locationl\w+|lat|long?|lng|date of birth|dob|birth ?date|ssn)"
)
_POSTCODE = re.compile(r"\b(zip ?(code|postal)|post(al)? ?code)|^(\w+ )?zip$|^contact (info|details)")
_ASKS_PERSONAL = re.compile(
    r"(what is|what s|enter|provide|leave|give us) your (\w+ ){0,2}(name|e ?mail|phone|address)\b"
)
_EMAIL = re.compile(r"\S+@\S+\.\w+")
_PHONE = re.compile(r"\+\d[\d ()-]{7,}|\(?\d{3}\)?[ -]\d{3}[ -]\d{4}")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}:\d\d(:[\d.]+)?( ?[ap]m)?$"
    rf"|([a-z]+,? )?(\d\d?(st|nd|rd|th)?[ -]{_MONTH}|{_MONTH} \d\d?(st|nd|rd|th)?),?[ -]\d\d",
    re.IGNORECASE,
)
_DAY_NUMBER = re.compile(r"[2-5]\d{4}(\.\d+)?|(19|20)\d{6}|1\d{9}(\d{3})?")  # Excel's, 20250301, or since 1970

_TRAITS = "age|gender|sex|race|ethnicity|educ|education|degree|income|region|party|partyid|pid|religion|marital|marstat"
_PROFILE = re.compile(rf"(pp|r|hh|fam)?({_TRAITS})(a|bracket|group|grp|cat|band)?\d*")
# The only other words that a profile field's name may have. In "race relations", the topic is something else.
_QUALIFIERS = (
    "cat|category|group|grp|band|bracket|range|level|status|years?|identity|id|household|family|annual|total|gross"
    "|highest|of|in|your|respondent|political|census|location|home|current|final|recoded?|demo|dem|profile|biological"
)
_QUALIFIER = re.compile(rf"({_QUALIFIERS}|[a-z]{{0,2}})\d*")
_YOUR = (
    rf"(what is|what's|what was|best describes|indicate|select) your (\(r\) )?(({_QUALIFIERS}|approximate|yearly) )*"
)
_OF = r"^((pre|post|summary|derived)\W+)*((respondent|r)('?s)?\W+)?"  # as archives label them
_END = r"($|[:,]| \()"
_ASKS_FOR = {
    "age": rf"{_YOUR}age\b|how old are you|{_OF}age( of \w+| in years| group| category| exact)?{_END}",
    "gender": rf"{_YOUR}(gender|sex)\b|{_OF}(gender|sex)( of \w+)?{_END}",
    "race": rf"{_YOUR}(race|ethnicity)\b|{_OF}(self-identified )?(race|ethnicity)([/-]| or | and )?(ethnicity)?{_END}",
    "education": rf"{_YOUR}education\b|highest (level of (education|school)|degree)|{_OF}(level of )?education{_END}",
    "income": rf"{_YOUR}income\b|{_OF}(total )?\(?(family|household)('s total net)?\)? income",
    "party": rf"{_OF}party id(entification)?$",
}
_OF_OTHERS = re.compile(r"\b(father|mother|spouse|partner|child|parent|interviewer|iwr)")
_HOLDS = {"gender": ({"man", "woman"}, {"male", "female"}), "party": ({"democrat", "republican", "independent"},)}


def names_of(column: Column) -> list[str]:
    """Its name, and its label if it has one."""
    return [normalise_name(each) for each in (column.name, column.text) if each]


def _is_named_id(column: Column) -> bool:
    return any(_ID.search(name) and "?" not in name and len(name.split()) <= 9 for name in names_of(column))


def is_id(column: Column) -> bool:
    """Whether it is named like an id, and has a value of its own on every row."""
    return _is_named_id(column) and column.counts.max() == 1 and bool(column.filled.all())


def looks_like_id(column: Column) -> bool:
    """Whether it numbers the rows, or is named like an id and has many values."""
    values = held(column)
    counting = set(values) == set(map(str, range(1, len(column.codes) + 1)))
    return (counting or _is_named_id(column)) and len(values) > max(MOST_OPTIONS, len(column.labels))


def weights_in(table: Table) -> list[Column]:
    """The columns that could be the survey weight, the likeliest first."""
    columns = list(table.columns.values())
    has_height = any(name.startswith("height") for column in columns for name in names_of(column))
    found = [each for each in columns if is_weight(each) and not (has_height and "weight" in names_of(each))]
    return sorted(found, key=lambda each: (-each.filled.sum(), not any(map(_FINAL.search, names_of(each)))))


def is_weight(column: Column) -> bool:
    """Whether it is named like a survey weight and holds numbers that could be one, and not how heavy people are."""
    names = names_of(column)
    if not any(map(_WEIGHT.search, names)) or any(map(_BODY.search, names)) or column.item:
        return False
    values = Values.of(column)
    numbers = numbers_of(column, values.given) if values.are_numbers else np.zeros(0)
    if not (numbers := numbers[numbers > 0]).size or any(normalise_label(x) in column.labels for x in values.given):
        return False
    is_of_bodies = 40 < numbers.mean() < 300 and numbers.std() < 0.5 * numbers.mean()
    return not is_of_bodies and bool((numbers % 1).any() or len(values.given) > MOST_OPTIONS or numbers.min() > 10)


def is_personal(column: Column) -> bool:
    """Whether it holds contact details, or where someone is or lives."""
    values = Values.of(column).given
    if values and (all(map(_EMAIL.fullmatch, values)) or all(map(_PHONE.fullmatch, values))):
        return True
    names = [_words(name) for name in (*names_of(column), normalise_name(column.item)) if name]
    if any(map(_POSTCODE.search, names)) and not column.labels and any(len(each) > 3 for each in values):
        return not {"yes", "no"} & set(map(normalise_label, values))
    is_named = any(_PERSONAL.fullmatch(name) or _ASKS_PERSONAL.search(name) for name in names)
    # A question about phones has a few answers, and each of many people.
    return is_named and not column.labels and len(values) > min(10, column.filled.sum() / 2)


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name).strip()


def tools_own(table: Table) -> set[str]:
    """The names of the columns that are a survey tool's own record."""

    def matches(pattern: re.Pattern[str], column: Column) -> bool:
        return any(pattern.fullmatch(re.sub(r"[\W_]", "", name)) for name in names_of(column))

    columns = list(table.columns.values())
    sure = {c.name for c in columns if c.kind == "metadata" or matches(_OWN, c) or _OWN_SHAPES.fullmatch(c.name)}
    for column in (each for each in columns if _COMPLETE.fullmatch(names_of(each)[0])):
        values = set(map(normalise_label, held(column)))
        sure |= {column.name} if any(values <= each for each in _COMPLETIONS) and values & {"2", "complete"} else set()
    perhaps = {c.name for c in columns if matches(_PERHAPS_OWN, c) and not c.item}
    # Google Forms writes only a timestamp.
    return sure | perhaps if any(normalise_name(name) != "timestamp" for name in sure) or len(perhaps) > 2 else sure


def test_rows(table: Table) -> dict[str, list[str]]:
    """By column, the values that mark a row as a preview or as spam."""
    own, found = tools_own(table), {}
    for column in table.columns.values():
        if column.name in own and {"status", "response type", "distributionchannel"} & set(names_of(column)):
            marks = {value: normalise_label(column.label(value)) for value in held(column)}
            codes = _TEST_CODES if table.tool == "Qualtrics" else ()
            if values := [value for value, mark in marks.items() if mark in (*_TEST_ROWS, *codes)]:
                found[column.name] = sorted(values)
    return found


def reason_to_skip(column: Column) -> str:
    """Why a column is neither a question nor a profile field, or else an empty text."""
    values = Values.of(column).given
    if column.fault:
        return f"it cannot be read ({column.fault})"
    if not values and not column.labels:
        return "empty"
    if is_personal(column):
        return "contact details or a location"
    if column.kind == "embedded" and not is_profile(column):
        return "embedded data, which can go under `profile` or `extra`"
    is_named_date = any(re.search(r"date|\bday\b|\btime\b|\bwhen\b", _words(name)) for name in names_of(column))
    if values and (all(map(_DATE.match, values)) or (is_named_date and all(map(_DAY_NUMBER.fullmatch, values)))):
        return "dates or times"
    if any(_DESIGN.fullmatch(_words(name)) for name in names_of(column) if "?" not in name) and "?" not in column.text:
        return "how the sample was drawn or interviewed"
    if looks_like_id(column):
        return "looks like an id"
    return "" if values else "empty"


def is_profile(column: Column) -> bool:
    """Whether it is one of the usual demographics."""
    words, values = _words(normalise_name(column.name)).split(), Values.of(column)
    others = [word for word in words if not _PROFILE.fullmatch(word)]
    is_named = len(others) < len(words) and all(map(_QUALIFIER.fullmatch, others))
    is_named = (
        is_named and not _OF_OTHERS.search(normalise_name(column.text)) and (not others or "?" not in column.text)
    )
    has_few = len(values.given) > 1 and (len(values.given) <= 60 or values.are_numbers)
    return bool(is_named or trait_of(column)) and has_few and column.kind != "item"


def trait_of(column: Column) -> str | None:
    """The profile field that the column's question or answers point to."""
    text = normalise_name(column.text or column.name.replace("_", " "))
    if _OF_OTHERS.search(text):
        return None
    if found := next((name for name, words in _ASKS_FOR.items() if re.search(words, text)), None):
        return found
    # Answers alone tell only where the question is bare, or is about oneself.
    if len(text.split()) <= 1 or re.search(r"yourself|are you\b|you identify", text):
        labels = set(map(normalise_label, column.tally()))
        parties = _HOLDS["party"] if "yourself" not in text else ({"democrat", "republican"},)
        holds = _HOLDS | {"party": parties}
        return next((name for name, sets in holds.items() if any(each <= labels for each in sets)), None)
    return None
