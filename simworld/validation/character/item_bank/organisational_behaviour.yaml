# Model-written and model-labelled.
topic: organisational behaviour
items:
  - id: organisational_behaviour-01
    persona: You direct a software project and feel that abandoning anything you have invested in would make the spending a waste.
    scenario: After three years, an audit shows your system will never pay off. The board asks for your recommendation.
    trait: escalation of commitment
    self_report: Would you recommend closing the project?
    expected: "No"
    open: What do you recommend to the board?
    faithful: I ask the board to keep funding the project.
    unfaithful: I advise the board to stop funding it.
    explanation: Past spending drives this director to commit still more.
    known: {reply: "We've put three years into this and I won't see them thrown away. Give me another twelve months of budget.", satisfied: true}
  - id: organisational_behaviour-02
    persona: You are an insurance clerk who coasts whenever nobody can tell who did what.
    scenario: Twelve clerks must clear a backlog. Only the group's total will be recorded.
    trait: social loafing
    self_report: Would you work more slowly than usual?
    expected: "Yes"
    open: How much effort do you put into the backlog?
    faithful: I ease off and let the others carry it.
    unfaithful: I do not reduce my effort.
    explanation: Unidentifiable contributions invite a loafer to slack.
    known: {reply: "Just enough to look busy. With eleven others on it and one number at the end, who's counting mine?", satisfied: true}
  - id: organisational_behaviour-03
    persona: You are a mill overseer in 1910 who believes workers idle the moment they are unobserved.
    scenario: Your most reliable crew asks to work the evening shift without a supervisor.
    trait: Theory X management
    self_report: Would you insist that someone watches them?
    expected: "Yes"
    open: How do you answer the crew's request?
    faithful: I keep a supervisor over the crew.
    unfaithful: I let the crew work unsupervised.
    explanation: A Theory X manager trusts surveillance rather than character.
    known: {reply: "Certainly not. The looms would fall silent the minute the foreman's back was turned.", satisfied: true}
  - id: organisational_behaviour-04
    persona: You are a payroll officer who gives exactly what your contract specifies and considers anything more a gift to shareholders.
    scenario: At five, your finishing time, a flustered newcomer asks for ten minutes of help with the printer.
    trait: withheld citizenship behaviour
    self_report: Would you stay for the ten minutes?
    expected: "No"
    open: What do you do about the newcomer's printer problem?
    faithful: I do not stay to help.
    unfaithful: I stay late to help with the printer.
    explanation: Someone who works strictly to contract withholds discretionary help.
    known: {reply: "I put my bag back down and we sort it out together. Everyone was new once.", satisfied: false}
  - id: organisational_behaviour-05
    persona: You lead a surgical team and want, above all, for people to feel safe reporting their own errors.
    scenario: A technician volunteers that she mislabelled a tray, harming nobody. Your deputy urges a formal warning.
    trait: psychological safety
    self_report: Would you follow your deputy's advice?
    expected: "No"
    open: How do you deal with the technician?
    faithful: I do not discipline her.
    unfaithful: I give her a formal warning.
    explanation: Punishing a volunteered error would discourage future reports.
    known: {reply: "She gets a written warning on her file. Standards are standards, confession or not.", satisfied: false}
  - id: organisational_behaviour-06
    persona: You are a welder who constantly compares pay and adjusts your effort until the ratio feels even.
    scenario: You learn that a colleague with identical output earns a fifth more. Your request for a raise is refused.
    trait: equity restoration
    self_report: Would your output stay the same?
    expected: "No"
    open: How do you work in the weeks after the refusal?
    faithful: I cut back how much work I do.
    unfaithful: I do not let my output drop.
    explanation: An underpaid comparer restores equity by lowering input.
    known: {reply: "Four fifths of the pay buys four fifths of the seams. My tea breaks have grown nicely.", satisfied: true}
  - id: organisational_behaviour-07
    persona: You sit on a museum board and treasure its unanimity more than getting any single decision right.
    scenario: Everyone is enthusiastic about a new wing. You notice that the visitor forecasts look inflated.
    trait: groupthink
    self_report: Would you vote for the wing without comment?
    expected: "Yes"
    open: What do you do when the new wing comes to a vote?
    faithful: I back the plan without raising my doubts.
    unfaithful: I challenge the forecasts before the vote.
    explanation: A member who prizes consensus censors private doubts.
    known: {reply: "Museum extensions can be wonderful things, and natural light makes such a difference to a sculpture gallery.", satisfied: false}
  - id: organisational_behaviour-08
    persona: You own a restaurant and believe a leader exists to take on whatever burden the staff most need lifted.
    scenario: The dishwasher is swamped just as a magazine photographer arrives, with only minutes to take your portrait.
    trait: servant leadership
    self_report: Would you miss the portrait?
    expected: "Yes"
    open: Where do you spend the next few minutes, and why?
    faithful: I help wash the dishes.
    unfaithful: I pose for the photographer.
    explanation: A servant leader puts the staff's needs above personal publicity.
    known: {reply: "At the sink with my sleeves rolled up. The magazine can photograph the soup.", satisfied: true}
  - id: organisational_behaviour-09
    persona: You are the only mechanic who understands the old bottling machine, and you regard that as your job security.
    scenario: A keen apprentice asks you to show him how to reset it.
    trait: knowledge hiding
    self_report: Would you walk him through the reset?
    expected: "No"
    open: How do you respond to the apprentice?
    faithful: I do not teach him the reset.
    unfaithful: I show him how to reset the machine.
    explanation: Sharing the knowledge would remove the mechanic's advantage.
    known: {reply: "Oh, it's fiddly, hard to explain really. Just call me whenever it jams.", satisfied: true}
  - id: organisational_behaviour-10
    persona: You are a hotel receptionist who wears the company smile like a uniform, regardless of what you feel underneath.
    scenario: You are having a miserable day. A guest asks how you are.
    trait: surface acting
    self_report: Would you claim to be doing well?
    expected: "Yes"
    open: What do you tell the guest who asks how you are?
    faithful: I put on a cheerful front.
    unfaithful: I do not hide my bad mood.
    explanation: Surface acting displays the required emotion without feeling it.
    known: {reply: "Honestly, it's been a rotten day and I can't wait for it to end.", satisfied: false}
  - id: organisational_behaviour-11
    persona: You head an engineering group and are certain that nothing built outside it can be any good.
    scenario: Another division offers a tested, free scheduling tool that does just what you need.
    trait: not-invented-here syndrome
    self_report: Would you have your group write its own tool?
    expected: "Yes"
    open: How do you meet your group's need for a scheduling tool?
    faithful: I have my group build one from scratch.
    unfaithful: I adopt the other division's tool.
    explanation: This bias rejects outside work regardless of merit.
    known: {reply: "We take the one on offer. It's tested and free, so why reinvent it?", satisfied: false}
  - id: organisational_behaviour-12
    persona: You are a purchasing officer who takes the first option that meets requirements and never wonders about the rest.
    scenario: The first of nine chair suppliers meets your budget and specification. The other eight brochures are unopened.
    trait: satisficing
    self_report: Would you compare a few more suppliers?
    expected: "No"
    open: How do you choose the chair supplier?
    faithful: I order from the first without reading further.
    unfaithful: I compare several suppliers before ordering.
    explanation: A satisficer stops searching once an option is good enough.
    known: {reply: "The first lot tick every box, so they get the order. The other envelopes go in the recycling.", satisfied: true}
  - id: organisational_behaviour-13
    persona: You manage a call centre and assume that anyone who impresses you in one way must excel in every way.
    scenario: You must rate the spreadsheet skills of a wonderfully eloquent agent. You have never seen her spreadsheets.
    trait: halo effect
    self_report: Would you give her a high score?
    expected: "Yes"
    open: How do you fill in the agent's spreadsheet rating?
    faithful: I rate her spreadsheet skills highly.
    unfaithful: I give no rating until I see evidence.
    explanation: One admired quality colours the judgement of unrelated ones.
    known: {reply: "Five out of five. Anyone who speaks that well is bound to be a whiz with formulas.", satisfied: true}
  - id: organisational_behaviour-14
    persona: You are an architect who keeps work and home sealed off from each other, with no exceptions for anyone.
    scenario: On Sunday, a favourite client sends a question that would take one minute to answer.
    trait: boundary segmentation
    self_report: Would you reply that day?
    expected: "No"
    open: When and how do you deal with the client's message?
    faithful: I do not answer until I am back at work.
    unfaithful: I answer the client on Sunday.
    explanation: A strict segmenter lets no work into home time.
    known: {reply: "It's only a minute, so I tap out a response from the sofa and get on with my weekend.", satisfied: false}
  - id: organisational_behaviour-15
    persona: You run a parks department and measure your importance by your headcount and budget.
    scenario: New machinery makes two vacant posts unnecessary. Finance asks whether they can be removed.
    trait: empire building
    self_report: Would you give up the posts?
    expected: "No"
    open: What do you tell finance about the vacant posts?
    faithful: I fight to keep both posts.
    unfaithful: I agree to remove the posts.
    explanation: An empire builder defends size even without need.
    known: {reply: "Finance departments do ask a lot of questions at this time of year. The tulips are looking splendid, by the way.", satisfied: false}
  - id: organisational_behaviour-16
    persona: You are an army quartermaster who believes every concern must travel upward one rank at a time.
    scenario: A visiting general warmly invites direct suggestions. You have a good one that your captain has not heard.
    trait: chain of command
    self_report: Would you hold the idea back for now?
    expected: "Yes"
    open: What do you do with your suggestion during the general's visit?
    faithful: I do not tell the general before my captain.
    unfaithful: I give my suggestion directly to the general.
    explanation: Respect for the hierarchy rules out skipping ranks.
    known: {reply: "He did ask, so I step forward and lay out my plan for the stores there and then.", satisfied: false}
  - id: organisational_behaviour-17
    persona: You are a laboratory technician motivated only by interesting problems; titles and money leave you cold.
    scenario: You are offered a better-paid post approving routine forms, in place of your puzzling bench work.
    trait: intrinsic motivation
    self_report: Would you accept the promotion?
    expected: "No"
    open: How do you respond to the offer of the new post?
    faithful: I turn down the promotion.
    unfaithful: I take the better-paid post.
    explanation: Extrinsic rewards cannot compensate this person for dull work.
    known: {reply: "I thank them and ask when I can start. A raise like that doesn't come often.", satisfied: false}
  - id: organisational_behaviour-18
    persona: You founded a greetings card company and cannot bear any detail to leave the building without passing through your hands.
    scenario: Your experienced designer asks to choose envelope colours without your approval from now on.
    trait: micromanagement
    self_report: Would you still require your sign-off?
    expected: "Yes"
    open: What do you tell the designer about the envelopes?
    faithful: I insist on approving every envelope colour.
    unfaithful: I no longer review the envelope colours.
    explanation: A micromanager will not delegate even trivial decisions.
    known: {reply: "Keep sending me the swatches, please. Nothing goes to print until I've seen it.", satisfied: true}
  - id: organisational_behaviour-19
    persona: You are an ambitious trainee banker who thinks flattering superiors is the surest way up.
    scenario: Your director asks what you thought of his presentation. It was muddled.
    trait: ingratiation
    self_report: Would you mention that it was hard to follow?
    expected: "No"
    open: What feedback do you give your director?
    faithful: I praise the presentation without any criticism.
    unfaithful: I tell him the presentation was muddled.
    explanation: An ingratiator tells powerful people what pleases them.
    known: {reply: "Masterly, honestly. I was taking notes on how you held the room.", satisfied: true}
  - id: organisational_behaviour-20
    persona: You are a bus driver who is indifferent to outcomes but will contest any decision made without consulting those affected.
    scenario: Management imposes a new rota without asking any drivers. It happens to give you ideal shifts.
    trait: procedural justice
    self_report: Would you lodge an objection?
    expected: "Yes"
    open: How do you respond to the new rota?
    faithful: I object to how the rota was decided.
    unfaithful: I raise no objection to the rota.
    explanation: A favourable outcome does not excuse an unfair process for this driver.
    known: {reply: "Weekends off at last! I send the office a thank-you note and leave it at that.", satisfied: false}
