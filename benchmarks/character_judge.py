"""How often the character test's default judge gives the known verdict, on the topics not used to set it up."""

from simworld.minds.backends.call_log import CallLog
from simworld.validation.character.check import agreement
from simworld.validation.character.items import read_items
from simworld.validation.character.judge import Judge

items = read_items()
held_out = sorted({each.topic for each in items})[1::2]
found = agreement(Judge(None, CallLog()), [each for each in items if each.topic in held_out])
print("{value:.0%} of {n} replies ({low:.0%} to {high:.0%})".format(**found))
