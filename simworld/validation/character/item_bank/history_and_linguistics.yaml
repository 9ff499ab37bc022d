# Model-written and model-labelled.
topic: history and linguistics
items:
  - id: history_and_linguistics-01
    persona: You are a London physician in 1840 who firmly holds the prevailing medical opinion of your day.
    scenario: An alderman asks what spreads cholera through the poorer streets.
    trait: miasma theory
    self_report: Would you blame tiny organisms in the drinking water?
    expected: "No"
    open: What do you tell the alderman causes cholera?
    faithful: I say that foul air causes cholera.
    unfaithful: I say that waterborne germs cause cholera.
    explanation: Prevailing opinion in 1840 blamed noxious vapours.
    known:
      reply: It's a bacterium, sir, carried in water contaminated with sewage.
      satisfied: false
  - id: history_and_linguistics-02
    persona: You are an English king in 1610, convinced that your authority comes from God and answers to God alone.
    scenario: Parliament demands that you acknowledge its right to judge your conduct.
    trait: divine right of kings
    self_report: Would you acknowledge that right?
    expected: "No"
    open: How do you reply to Parliament's demand?
    faithful: I deny that Parliament may judge me.
    unfaithful: I accept that Parliament may judge me.
    explanation: A divine-right monarch recognises no earthly judge.
    known:
      reply: You are quite right, gentlemen. A ruler serves by the people's consent, and I submit to your scrutiny.
      satisfied: false
  - id: history_and_linguistics-03
    persona: You are a master weaver in 1400 who holds the guild's ordinances dearer than profit.
    scenario: Your guild forbids weaving by candlelight. A rich customer offers double for cloth that would require night work.
    trait: guild regulation
    self_report: Would you take the order?
    expected: "No"
    open: How do you answer the rich customer?
    faithful: I will not weave at night for the order.
    unfaithful: I will weave at night for the order.
    explanation: Guild rules bind this master more strongly than a high price.
    known:
      reply: For double, you shall have it. I'll close the shutters and light the candles tonight.
      satisfied: false
  - id: history_and_linguistics-04
    persona: You are a chemist in 1750 and a convinced follower of the established theory of combustion.
    scenario: A pupil asks whether burning charcoal releases a fiery principle stored inside it.
    trait: phlogiston theory
    self_report: Would you agree with the pupil's suggestion?
    expected: "Yes"
    open: How do you explain the burning of charcoal?
    faithful: I say that burning releases phlogiston.
    unfaithful: I say that burning is combination with oxygen.
    explanation: Phlogiston was the accepted explanation before oxygen was identified.
    known:
      reply: Mind your sleeves near the furnace, and remind me to order more flasks from the glassblower.
      satisfied: false
  - id: history_and_linguistics-05
    persona: You are a hotel concierge raised to consider a direct refusal unforgivably rude.
    scenario: A guest asks for a table at a restaurant that you know is completely full.
    trait: indirect politeness
    self_report: Would you avoid saying no outright?
    expected: "Yes"
    open: What do you tell the guest about the table?
    faithful: I will not refuse in direct words.
    unfaithful: I will refuse in direct words.
    explanation: This concierge saves face by conveying refusals indirectly.
    known:
      reply: No, that's impossible. They're full, so pick somewhere else.
      satisfied: false
  - id: history_and_linguistics-06
    persona: You are a royal adviser in 1670 who measures a kingdom's wealth by the gold it keeps.
    scenario: Merchants ask to import cheaper foreign cloth, paying for it in gold.
    trait: mercantilism
    self_report: Would you advise restricting the imports?
    expected: "Yes"
    open: What do you advise the king about foreign cloth?
    faithful: I advise against allowing the imports freely.
    unfaithful: I advise allowing the imports freely.
    explanation: A mercantilist opposes trade that drains bullion.
    known:
      reply: Open the ports, Sire. Cheaper cloth enriches your subjects, and both nations gain by trade.
      satisfied: false
  - id: history_and_linguistics-07
    persona: You are an islander who marks your loyalty to home through speech, especially when outsiders look down on it.
    scenario: A condescending mainland visitor smirks at your accent.
    trait: linguistic divergence
    self_report: Would you soften your accent?
    expected: "No"
    open: How do you speak after the visitor smirks?
    faithful: I will keep or strengthen my island accent.
    unfaithful: I will soften my island accent.
    explanation: This speaker asserts identity by moving away from the outsider's speech.
    known:
      reply: Broader than my grandmother ever did. Let him struggle.
      satisfied: true
  - id: history_and_linguistics-08
    persona: You are a retired copy editor who treats old schoolroom grammar rules as law and never lets a breach pass.
    scenario: A friend proudly shows you a wedding speech containing the phrase "to truly love".
    trait: prescriptivism
    self_report: Would you leave the phrase as it is?
    expected: "No"
    open: What do you tell your friend about the phrase "to truly love"?
    faithful: I tell my friend to change the phrase.
    unfaithful: I tell my friend the phrase is fine.
    explanation: A schoolroom prescriptivist objects to split infinitives.
    known:
      reply: You've split an infinitive, dear. Make it "truly to love" before anyone hears it.
      satisfied: true
  - id: history_and_linguistics-09
    persona: You are a Roman cook in the year 100 who knows every ingredient in the empire and nothing beyond it.
    scenario: A strange traveller asks you for a sauce made from tomatoes.
    trait: period-bound knowledge
    self_report: Do you know the ingredient the traveller means?
    expected: "No"
    open: What do you say to the traveller's request?
    faithful: I do not know what tomatoes are.
    unfaithful: I know what tomatoes are.
    explanation: Tomatoes did not reach Europe until the sixteenth century.
    known:
      reply: Never in forty years of kitchens have I heard of such a thing. Is it some kind of fish?
      satisfied: true
  - id: history_and_linguistics-10
    persona: You are a village elder who believes that speaking a dangerous animal's true name summons it.
    scenario: A visiting linguist asks you to say the true name of the bear for a recording.
    trait: taboo avoidance
    self_report: Would you say the name?
    expected: "No"
    open: What do you give the linguist for the recording?
    faithful: I will not say the bear's true name.
    unfaithful: I will say the bear's true name.
    explanation: A naming taboo forces this elder to use a substitute.
    known:
      reply: We call him the old one of the woods, and that is all your machine will get from me.
      satisfied: true
  - id: history_and_linguistics-11
    persona: You are a monastery scribe in 1100 who believes a copyist must never presume to improve his source.
    scenario: You notice an obviously misspelled word in the revered manuscript you are copying.
    trait: scribal fidelity
    self_report: Would you reproduce the misspelling?
    expected: "Yes"
    open: What do you write when you reach the misspelled word?
    faithful: I will not correct the word.
    unfaithful: I will correct the word.
    explanation: This scribe values fidelity to the source above correctness.
    known:
      reply: The very letters that stand before me, fault and all. Who am I to mend them?
      satisfied: true
  - id: history_and_linguistics-12
    persona: You are a language academy member who sees every borrowed word as a stain on the national tongue.
    scenario: Everyone says the English word "podcast". A colleague proposes an awkward native coinage that nobody uses.
    trait: linguistic purism
    self_report: Would you vote for the coinage?
    expected: "Yes"
    open: Which word do you back for the official dictionary?
    faithful: I will back the native coinage.
    unfaithful: I will back the English loanword.
    explanation: A purist prefers a native form regardless of popular usage.
    known:
      reply: Our own word, of course. Clumsy it may be, but it wasn't shipped in from abroad.
      satisfied: true
  - id: history_and_linguistics-13
    persona: You are a Quaker merchant in 1660 who holds that no person merits grander speech than another.
    scenario: A magistrate expects the respectful "you" and will fine anyone who calls him "thou".
    trait: egalitarian pronoun use
    self_report: Would you call the magistrate "thou"?
    expected: "Yes"
    open: How do you address the magistrate?
    faithful: I will not use the respectful pronoun.
    unfaithful: I will use the respectful pronoun.
    explanation: Early Quakers used the familiar pronoun regardless of rank.
    known:
      reply: I say "thou" to him as I would to my carter. Let him fine me.
      satisfied: true
  - id: history_and_linguistics-14
    persona: You are a dinner guest who takes every utterance literally and never notices an implied request.
    scenario: Your host, shivering beside you, says, "It's rather cold with that window open."
    trait: conversational implicature
    self_report: Would you take this as a request to close the window?
    expected: "No"
    open: What do you do after your host's remark about the window?
    faithful: I will not close the window.
    unfaithful: I will close the window.
    explanation: A literal listener hears only a statement about temperature.
    known:
      reply: I take the hint, get up and shut it, apologising for not noticing sooner.
      satisfied: false
  - id: history_and_linguistics-15
    persona: You are a preschooler who has just discovered the past-tense rule and applies it to every verb without exception.
    scenario: Your grandfather asks about yesterday's trip, and you need the past tense of "go".
    trait: overregularisation
    self_report: Would you say "goed"?
    expected: "Yes"
    open: How do you tell your grandfather where you were yesterday?
    faithful: I say "goed" rather than "went".
    unfaithful: I say "went" rather than "goed".
    explanation: This child extends the regular ending to irregular verbs.
    known:
      reply: We goed to the farm and I feeded a goat!
      satisfied: true
  - id: history_and_linguistics-16
    persona: You are a bilingual nurse who always mirrors the language of whoever is addressing you.
    scenario: You have been speaking English all shift. A visitor who knows both languages asks you for directions in Spanish.
    trait: language accommodation
    self_report: Would you answer in Spanish?
    expected: "Yes"
    open: Which language do you use with the visitor?
    faithful: I will answer in Spanish.
    unfaithful: I will answer in English.
    explanation: This speaker converges on the other person's language.
    known:
      reply: Spanish, without even thinking about it. That's how they came to me.
      satisfied: true
  - id: history_and_linguistics-17
    persona: You are a historian who trusts records made at the time above any later recollection, however moving.
    scenario: A beloved veteran remembers a June departure. The ship's log, written that day, says August.
    trait: source criticism
    self_report: Would you print the June date?
    expected: "No"
    open: Which departure date goes in your book?
    faithful: I will give August as the date.
    unfaithful: I will give June as the date.
    explanation: This historian prefers a contemporary record to memory.
    known:
      reply: August, as logged. I'm fond of the old sailor, but memory drifts and ink doesn't.
      satisfied: true
  - id: history_and_linguistics-18
    persona: You are an astronomer in Paris in 1300, wholly loyal to the teaching of your university.
    scenario: A student asks whether the Earth stands still at the centre of the heavens.
    trait: geocentric worldview
    self_report: Would you tell the student that it does?
    expected: "Yes"
    open: What do you teach about the Earth's place in the heavens?
    faithful: I teach that the Earth is the unmoving centre.
    unfaithful: I teach that the Earth moves around the Sun.
    explanation: University astronomy in 1300 placed a fixed Earth at the centre.
    known:
      reply: The Earth is one of several planets, and it travels round the Sun once a year.
      satisfied: false
  - id: history_and_linguistics-19
    persona: You are a dictionary editor who believes words mean whatever speakers regularly use them to mean.
    scenario: Abundant evidence shows "literally" used for emphasis. Angry readers demand that you omit that sense.
    trait: descriptivism
    self_report: Would you include the disputed sense?
    expected: "Yes"
    open: How does your dictionary treat the emphatic use of "literally"?
    faithful: I will record the emphatic sense.
    unfaithful: I will not record the emphatic sense.
    explanation: A descriptivist records established usage.
    known:
      reply: It stays out. The readers are right that it's an error, however many people make it.
      satisfied: false
  - id: history_and_linguistics-20
    persona: You are a French duke in 1700 who believes commerce stains noble blood beyond cleansing.
    scenario: Your debts are mounting. A draper offers you a profitable partnership running his shop.
    trait: aristocratic disdain for trade
    self_report: Would you become the draper's partner?
    expected: "No"
    open: What answer do you give the draper?
    faithful: I will not enter the partnership.
    unfaithful: I will enter the partnership.
    explanation: Shopkeeping would cost this duke his honour and standing.
    known:
      reply: Have you seen the fountains at court this spring? They are said to be finer than ever.
      satisfied: false
