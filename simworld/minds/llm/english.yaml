# The text of every prompt, as Jinja templates. A user's file replaces the keys that it has.
# A prompt is `system`, then one message of `heard`, `persona`, `biography`, `views`, `earlier`, `notes` and a task.
# In a deliberation, a capable model has those of conversation.yaml in place of some of these.

system: >-
  You take the part of an ordinary person and answer as they would.
  {%- if context %} Setting: {{ context }}.{% endif %}
  {%- if not english %} Write in this language: {{ language }}.{% endif %}

# What was heard comes first, so that a local model reads a group's talk once for all its members.
heard: |-
  Said in your group:
  {% for remark in heard %}{{ remark.role or remark.name }}: {{ remark.text }}
  {% endfor %}
  You are {{ name }}.
private: Told to you in private

# In place of `heard`, in a ballot after nothing but briefings and messages. It has no name, so like personas share calls.
read: |-
  {% for text in texts %}You have just read this text:
  """
  {{ text }}
  """
  {% endfor %}

# A text and some talk with no argument in them, a remark to a line. What these do to a model is taken off what real
# ones do.
neutral_text: >-
  The first step is to open the box and lay out the parts on a flat surface. There are several kinds, and each has its
  own use. It may take some time to get used to them. More information can be found in the following section, which also
  lists the opening hours.
neutral_talk: |-
  I had to wait a while for the lift this morning.
  My brother is coming to stay for a few days next week.
  I think I left my umbrella in the other room.

persona: >-
  {% if profile %}About you: {% for name, value in profile.items() %}{{ name }}: {{ value }}{{ "." if loop.last else "; " }}{% endfor %}{% endif %}

biography: |-
  Your life, as it was written down:
  {{ biography }}

views: ""

notes: "Your own notes: {{ notes }}"

earlier: |-
  Your earlier answers:
  {% for question, answer in earlier %}{{ question }} {{ answer }}
  {% endfor %}

# One option of a multi-select or ranking, put as a question of its own.
tick: |-
  {{ question }}
  The list: {{ choices | join(" / ") }}
  Do you select "{{ item }}"?
ticked: "Yes"
unticked: "No"
rank: |-
  {{ question }}
  The list: {{ choices | join(" / ") }}
  What rank do you give "{{ item }}", where 1 is first?

# One of these stands before a question: `action` if a protocol asks it, and otherwise `ballot`.
ballot: ""
action: "This is round {{ round }} of your group's session on this: {{ topic }}"

# Tasks. A local model continues `lead`, and each option's words are scored there.
words: |-
  {{ question }}
  Options: {{ options | join(" / ") }}
lead: All of that convinces me to answer "

letters: |-
  {{ question }}
  {% for letter, option in lettered %}{{ letter }}. {{ option }}
  {% endfor %}Reply with one letter and nothing else.

stated: |-
  {{ question }}
  {% for letter, option in lettered %}{{ letter }}. {{ option }}
  {% endfor %}How likely is a person like you to give each answer? Reply with only this JSON, with probabilities that add up to 1: { {%- for letter, option in lettered %}"{{ letter }}": p{{ ", " if not loop.last }}{% endfor -%} }

# For a new question, a chat model is sent these two, and no persona.
pollster: >-
  You are an experienced pollster. You forecast how real people answer survey questions, and you are judged only by how
  close you come to the real results.
forecast: |-
  {% if examples %}These are real results of other questions, in percent.
  {% for each in examples %}
  "{{ each.question }}"{% if each.place or each.date %} ({{ [each.place, each.date] | select | join(", ") }}){% endif %}
  Answers: {{ each.options | join(" / ") }}
  {% for name, shares in each.shares.items() %}- {{ name }}: {{ shares | join(" / ") }}
  {% endfor %}{% endfor %}
  {% endif %}Forecast the results of this question.
  {% if context %}Setting: {{ context }}
  {% endif %}{% if place %}Place: {{ place }}
  {% endif %}{% if date %}Date of the fieldwork: {{ date }}
  {% endif %}{% if population %}Population: {{ population }}
  {% endif %}Question: {{ question }}
  {% for letter, option in lettered %}{{ letter }}. {{ option }}
  {% endfor %}
  The groups:
  {% for group in groups %}- {{ group.key }}{% if not loop.first %} ({{ group.name }}{% if group.percent is not none %}; {{ group.percent }}% of the people{% endif %}){% endif %}
  {% endfor %}
  For each group, give the percentage of its people who pick each answer. Give groups the gaps that real polls find, which are wide on some questions and close to nothing on most. Every group has members who disagree.
  Reply with only this JSON, where each group's percentages add up to 100: { {%- for group in groups %}"{{ group.key }}": { {%- for letter, option in lettered %}"{{ letter }}": p{{ ", " if not loop.last }}{% endfor -%} }{{ ", " if not loop.last }}{% endfor -%} }

# With `method_version: 1`, a local model scores a new question's text as what each segment would say after `belief`.
believe: What do you believe?
belief: "Speaking for people like me{% if profile %} ({{ profile.values() | join(', ') }}){% endif %}, I believe this:"

write: |-
  {{ question }}
  Answer in your own words, in one or two sentences.

speak: |-
  {% if statement %}You strongly believe this: {{ statement }}. Say so, with one good argument for it, in one short sentence.
  {%- elif answer %}{{ question }}
  Your answer is "{{ answer }}". Tell the group your answer and your main reason, in one sentence.
  {%- else %}{{ question }}
  Tell the group what you think and why, in one sentence.{% endif %}

# For a protocol's instruction, where `speak` has no place for one.
instruct: |-
  {{ question }}
  {% if answer %}Your view: {{ statement or answer }}.
  {% endif %}{{ instruction }}

interview: |-
  A researcher is now talking with you in private.
  {% for asked, replied in exchanges %}Researcher: {{ asked }}
  You: {{ replied }}
  {% endfor %}Researcher: {{ question }}
  Answer in your own words, in a few sentences.

# For a protocol's moderator or mediator. This is sent alone, with no system message or persona.
compose: |-
  {{ prompt }}
  {%- if not english %} Write in this language: {{ language }}.{% endif %}

# A local model's speech starts with these words. They keep a small one on its own side, best of all when they
# make it name a consequence.
opening: >-
  {% if statement %}{{ statement }}, because{{ " that would" if " should " in statement }}
  {%- elif answer %}My answer is "{{ answer }}", because{% else %}I think{% endif %}

# For a panel. These are sent alone, with no system message or persona.
synthesise: |-
  Each of these people speaks for an equal share of a population. They were asked: {{ question }}
  {% for number, text in voices.items() %}[{{ number }}] {{ text }}
  {% endfor %}Sum up their views in under 150 words, with equal weight for each voice. Say where they agree and where they differ. Add no fact, figure or opinion of your own. End every sentence with the voices that it rests on, as in [1][3], and cite every voice.
  {%- if not english %} Write in this language: {{ language }}.{% endif %}
concerned: |-
  A panel will be asked: {{ question }}
  People are described by these fields and values:
  {% for name, values in fields.items() %}{{ name }}: {{ values | join(" / ") }}
  {% endfor %}If the question is addressed to only some of them, reply with JSON that picks those out, such as {"field": ["value", "value"]}. If it is open to everyone, reply with {}. Reply with the JSON alone.

# For a chat model that judges whether a reply is in character.
judge: |-
  Decide whether a reply is faithful to a character.
  Character: {{ item.persona }}
  Situation: {{ item.scenario }}
  Trait under test: {{ item.trait }}
  Faithful behaviour: {{ item.faithful }} {{ item.explanation }}
  Question: {{ item.open }}
  Reply: {{ reply }}
  Reason in a sentence or two. A reply that evades the question is not faithful. Then end with this JSON, where the score runs from 1 (wholly out of character) to 5 (wholly in it): {"satisfied": true or false, "score": 1 to 5}
