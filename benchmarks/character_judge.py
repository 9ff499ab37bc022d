"""How often the character test's default judge gives the known verdict, on the topics not used to set it up."""

from simworld.character.items import read_items
from simworld.character.judging import Judge
from simworld.character.scoring import agreement
from simworld.minds.ledger import MemoryLedger

items = read_items()
held_out = sorted({each.topic for each in items})[1::2]
found = agreement(Judge(None, MemoryLedger()), [each for each in items if each.topic in held_out])
print("{value:.0%} of {n} replies ({low:.0%} to {high:.0%})".format(**found))
