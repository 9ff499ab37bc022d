# A split ballot. Real answers set the control form, and the model estimates what other words would do.
name: wording-experiment
seed: 1
population:
  margins: ../agents/margins.yaml
  size: 8
questions: [natfare]
forms:
  welfare:
  poor:
    text:
      natfare: Is the country spending too much, about the right amount, or too little on help for the poor?
mind:
  fit: {dataset: gss_spending}
  model: hf:HuggingFaceTB/SmolLM2-135M-Instruct
