# Do like-minded groups end further from the middle than mixed ones? A rule fits hundreds of people in a second. For
# talk, remove `rule`, give the mind a `model`, and take fewer people.
name: echo-chambers
seed: 1
population: {dataset: gss_spending, half: second, size: 600}
questions: [natfare]
mind:
  fit: {dataset: gss_spending, half: first}
deliberation:
  rounds: 3
  start: recorded
  rule: {kind: bounded_confidence, confidence: 0.5}
  graph: {kind: groups, size: 6}
  arms:
    mixed: {graph: {balance: politics}}
    echo: {graph: {alike: politics}}
    monologue:
evaluate: [{groups: {control: mixed}}, assortativity]
