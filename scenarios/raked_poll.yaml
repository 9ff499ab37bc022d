# Reweight real people to target margins, and ask them three questions that the fit knows.
name: raked-poll
seed: 1
population:
  dataset: gss_spending
  half: second
  rake: ../agents/margins.yaml
  trim: 5
questions: [natfare, natarms, natenvir]
mind:
  fit: {dataset: gss_spending, half: first}
