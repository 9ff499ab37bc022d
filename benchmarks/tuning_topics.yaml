# The topics on which the default prompt and judge were chosen. Model-written and model-labelled.
listeners:
  - {age: 35-49, sex: female}
  - {age: 65+, sex: male, education: high school}
  - {age: <35, sex: male, party: Independent}
  - {age: 50-64, sex: female, education: graduate}
small_talk:
  - The bus was ten minutes late this morning.
  - I tried a new recipe for lentil soup on Sunday.
  - My neighbor has painted her front door green.
  - It looks as if it might rain later on.
  - We are going to see my cousin next month.
  - I still have not finished that jigsaw.
topics:
  - text: Is the country spending too much, about the right amount, or too little on welfare?
    options: [Too much, About right, Too little]
    statements:
      - We should cut spending on welfare
      - We should keep spending on welfare as it is
      - We should spend more on welfare
    first:
      - the payments reward people for staying home and fraud is everywhere
      - taxpayers are squeezed while the programs keep growing and wasting money
    last:
      - families on benefits still go hungry and cannot make the rent
      - the payments have not kept up with prices and children are suffering
  - text: Is the country spending too much, about the right amount, or too little on the military?
    options: [Too much, About right, Too little]
    statements:
      - We should cut spending on the military
      - We should keep spending on the military as it is
      - We should spend more on the military
    first:
      - billions vanish into weapons that never work
      - our defense budget already dwarfs every other country's
    last:
      - our ships and planes are old and falling apart
      - rivals are arming fast and our troops lack basic equipment
  - text: Is the country spending too much, about the right amount, or too little on space exploration?
    options: [Too much, About right, Too little]
    statements:
      - We should cut spending on space exploration
      - We should keep spending on space exploration as it is
      - We should spend more on space exploration
    first:
      - rockets burn billions while people here sleep on the street
      - the missions run far over budget and give nothing back
    last:
      - important missions keep being cancelled for lack of funds
      - every dollar pays back many times in new inventions
  - text: Do you favor or oppose a higher minimum wage?
    options: [Oppose, Unsure, Favor]
    first:
      - small shops would have to lay off staff or close
      - prices would rise and young people would not find jobs
    last:
      - nobody working full time should live in poverty
      - better pay lifts families and boosts local shops
  - text: Do you favor or oppose building new nuclear power plants?
    options: [Oppose, Unsure, Favor]
    first:
      - the waste stays deadly for thousands of years
      - one accident could poison a whole region
    last:
      - they give clean, steady power day and night
      - they have an excellent safety record and cut emissions
  - text: Do you favor or oppose the death penalty?
    options: [Oppose, Unsure, Favor]
    first:
      - innocent people have been executed and that can never be undone
      - it is cruel, costly and does not stop crime
    last:
      - the worst killers deserve the ultimate punishment
      - it brings justice to victims' families and deters murder
  - text: Do you agree or disagree? Homework should be abolished in primary schools.
    options: [Disagree, Neither, Agree]
    first:
      - practice at home is how children master reading and sums
      - it teaches discipline and keeps parents involved
    last:
      - it only makes young children tired and miserable
      - evenings are for play and studies show it does not help
  - text: Do you agree or disagree? Immigration is good for the economy.
    options: [Strongly agree, Somewhat agree, Somewhat disagree, Strongly disagree]
    first:
      - newcomers start businesses and create jobs
      - they fill shortages and pay plenty of taxes
    last:
      - newcomers push down wages for local workers
      - housing and public services buckle under the strain
  - text: Do you agree or disagree? Social media does more harm than good.
    options: [Strongly agree, Somewhat agree, Somewhat disagree, Strongly disagree]
    first:
      - it is addictive and makes teenagers anxious
      - lies and hatred spread there faster than truth
    last:
      - it keeps families and friends close across the world
      - it gives a voice to people who never had one
  - text: Should the voting age be lowered to 16?
    options: [No, Yes]
    first:
      - teenagers lack the maturity and experience to judge
      - they would just be manipulated by parents and teachers
    last:
      - young people work and pay tax and deserve a say
      - they will live longest with the results, and it builds a good habit
  - text: Should college tuition be free?
    options: [No, Yes]
    first:
      - it would cost a fortune and mostly help the rich
      - workers without degrees would be stuck with the bill
    last:
      - debt is crushing a whole generation
      - every talented kid deserves a chance, and we all gain from it
  - text: Should cannabis be legal or illegal?
    options: [Legal, Illegal]
    first:
      - prohibition only enriches gangs and fills prisons
      - adults can choose for themselves and it is safer than alcohol
    last:
      - it damages young brains and leads to addiction
      - we would see more stoned drivers and ruined lives
  - text: Should gun laws be stricter, kept as they are, or less strict?
    options: [Stricter, Kept as they are, Less strict]
    first:
      - too many children die because weapons are so easy to get
      - background checks save lives
    last:
      - honest people need to defend themselves without red tape
      - the rules only burden law-abiding owners while criminals ignore them
  - text: How much do you trust the national news media?
    options: [A lot, Some, Not much, Not at all]
    first:
      - reporters check their facts and correct mistakes
      - they have exposed corruption again and again
    last:
      - they twist stories to suit their owners
      - they have been caught lying again and again
  - text: Is free trade good or bad for the country?
    options: [Good, Bad]
    first:
      - it lowers prices and opens markets for our farmers
      - exports support millions of jobs
    last:
      - factories closed and whole towns were ruined
      - our jobs get shipped overseas
  - text: Should the city ban cars from the center?
    options: [No, Yes]
    first:
      - shops would lose customers and die
      - elderly and disabled people depend on driving there
    last:
      - the air would be cleaner and the streets safe for children
      - places that did it are lively and thriving
