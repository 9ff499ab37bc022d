# Written personas talk over a new question. No real answers stand behind it, and the output says so.
name: town-meeting
seed: 1
context: {place: a small market town}
population:
  personas: ../agents/town_meeting.yaml
questions:
  - id: car_free
    text: Do you favor or oppose closing the main street to cars?
    options: [Oppose, Unsure, Favor]
    ordered: true
mind:
  model: hf:HuggingFaceTB/SmolLM2-135M-Instruct
  templates: ../agents/templates/first_person.yaml
deliberation:
  rounds: 1
  graph: complete
