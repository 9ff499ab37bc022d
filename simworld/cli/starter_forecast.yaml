# A starter study, which needs no key and no survey. A forecaster that was trained on real polls predicts each group's
# answers, with intervals. Its language model is downloaded once (6 GB) and runs on the CPU.
# For a starter that is scored on real people and downloads no model, install simworld[demo] and run `init` again.
name: starter
seed: 1

population:
  margins:
    party: {Democrat: 28, Independent: 43, Republican: 28}
  size: 1000
  # Or real people's profiles: simworld init FOLDER --from export.csv

questions:
  - id: car_free
    text: Do you favor or oppose closing the town center to cars?
    options: [Oppose, Unsure, Favor]
    ordered: true

mind:
  model: hf:HuggingFaceTB/SmolLM3-3B   # or openai:NAME, ollama:NAME, anthropic:NAME
  readout: forecast
