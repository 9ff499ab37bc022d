# What a pool is asked when it is given no earlier prompts of its own. Model-written, and spread over common divides.
prompts:
  - Should the government spend more to help poor families?
  - Should the country take in more immigrants?
  - Should the police have more money and more powers?
  - Should we accept higher prices to protect the environment?
  - Should the state pay for everyone's health care?
  - Should the country spend more on its armed forces?
  - Should religion have a larger place in public life?
  - Should schools get more public money?
  - What is the biggest problem that the country faces?
  - What would you most like politicians to understand about your life?
