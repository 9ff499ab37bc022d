# Fits on half of the respondents, simulates the other half from their profiles, and scores the result against
# what that half really answered. Check the guesses in survey.yaml first.
name: first-look
seed: 1
population: {survey: survey.yaml, half: second}
mind:
  fit: {survey: survey.yaml, half: first}
  # A new or open question needs a language model too:
  # model: hf:HuggingFaceTB/SmolLM2-360M-Instruct
compare_with: {survey: survey.yaml, half: second}
