# A starter study. It needs no key: a small model is downloaded once (0.7 GB) and runs on the CPU.
# A model alone is a poor guide to real people. For numbers to trust, add real answers under `fit`.
name: starter
seed: 1

population:
  personas:
    - {age: 24, job: nurse, home: city, politics: liberal}
    - {age: 58, job: farmer, home: countryside, politics: conservative}
    - {age: 41, job: shop owner, home: suburb, politics: moderate}
    - {age: 73, job: retired teacher, home: small town, politics: moderate}
  # Or real people's profiles, from a survey file (`simworld inspect data.csv -o survey.yaml` drafts one):
  # survey: survey.yaml

questions:
  - id: car_free
    text: Do you favor or oppose closing the town center to cars?
    options: [Oppose, Unsure, Favor]
    ordered: true

mind:
  model: hf:HuggingFaceTB/SmolLM2-360M-Instruct   # or openai:NAME, ollama:NAME, anthropic:NAME
  # fit: survey.yaml

# To let them talk it over, beside two control arms:
# deliberation:
#   rounds: 2
#   graph: {kind: groups, size: 4}

# To score the answers against real ones:
# compare_with: survey.yaml
