# A starter study, which needs no key and no download. It fits on half of the 2018 General Social Survey, simulates the
# other half, and scores the result against what those people really answered.
name: starter
seed: 1

population:
  dataset: gss_spending   # for your own survey: simworld init FOLDER --from export.csv
  half: second
  # size: 18              # draws this many personas, which is enough for a first deliberation

questions: [natarms, natenvir, natfare]

mind:
  fit: {dataset: gss_spending, half: first}
  # Talk, and a question that the survey lacks, need a language model too:
  # model: hf:HuggingFaceTB/SmolLM3-3B   # or openai:NAME, ollama:NAME, anthropic:NAME

compare_with: {dataset: gss_spending, half: second}

# To let them talk it over, beside two control arms, also set `size` and `model` above:
# deliberation:
#   rounds: 2
#   agenda: [natarms]
#   graph: {kind: groups, size: 6}
