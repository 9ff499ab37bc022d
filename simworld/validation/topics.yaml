# Topics for the listening check, model-written and model-labelled. `first` holds reasons for the first option and
# `last` for the last. These are held out: choose prompts on benchmarks/tuning_topics.yaml, never on these.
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
  - text: Is the country spending too much, about the right amount, or too little on public libraries?
    options: [Too much, About right, Too little]
    statements:
      - We should cut spending on public libraries
      - We should keep spending on public libraries as it is
      - We should spend more on public libraries
    first:
      - the buildings stand half empty and cost a fortune to run
      - everything is online now and the money is wasted
    last:
      - branches are closing and children have nowhere to study
      - the shelves are bare and the opening hours keep being cut
  - text: Is the country spending too much, about the right amount, or too little on prisons?
    options: [Too much, About right, Too little]
    statements:
      - We should cut spending on prisons
      - We should keep spending on prisons as it is
      - We should spend more on prisons
    first:
      - we pour billions into cells that only breed more crime
      - each inmate costs more than a year at university
    last:
      - the wings are overcrowded and the guards are badly short-staffed
      - the buildings are crumbling and there is no money for training inmates
  - text: Is the country spending too much, about the right amount, or too little on farm subsidies?
    options: [Too much, About right, Too little]
    statements:
      - We should cut spending on farm subsidies
      - We should keep spending on farm subsidies as it is
      - We should spend more on farm subsidies
    first:
      - the cheques go to rich landowners who do not need them
      - we pay for mountains of crops that nobody eats
    last:
      - family farms are going bankrupt every week
      - growers cannot survive a drought without more help
  - text: Is the country spending too much, about the right amount, or too little on mental health care?
    options: [Too much, About right, Too little]
    statements:
      - We should cut spending on mental health care
      - We should keep spending on mental health care as it is
      - We should spend more on mental health care
    first:
      - budgets have doubled and nothing has improved
      - the money disappears into consultants and paperwork
    last:
      - people in crisis wait months to see anyone
      - clinics have no beds and turn desperate patients away
  - text: Do you favor or oppose a carbon tax?
    options: [Oppose, Unsure, Favor]
    first:
      - it would raise heating bills for people who already struggle
      - factories would just move abroad and take the jobs along
    last:
      - polluters should pay for the damage that they do
      - it is the cheapest way to cut emissions
  - text: Do you favor or oppose a four-day working week?
    options: [Oppose, Unsure, Favor]
    first:
      - hospitals and shops could not cover the lost hours
      - small firms would go broke paying the same for less work
    last:
      - rested people get just as much done and are happier
      - parents would finally have time for their children
  - text: Do you favor or oppose rent control?
    options: [Oppose, Unsure, Favor]
    first:
      - builders stop building and the shortage gets worse
      - landlords let the homes rot when repairs do not pay
    last:
      - families could stay in the neighborhoods that they love
      - it protects tenants from sudden, crushing increases
  - text: Do you favor or oppose compulsory voting?
    options: [Strongly oppose, Somewhat oppose, In the middle, Somewhat favor, Strongly favor]
    first:
      - forcing people to the polls is an attack on freedom
      - the fines would fall hardest on the poor
    last:
      - politicians would have to listen to everyone
      - countries that have it enjoy fairer, calmer elections
  - text: Do you favor or oppose a universal basic income?
    options: [Strongly oppose, Somewhat oppose, In the middle, Somewhat favor, Strongly favor]
    first:
      - it would bankrupt the country
      - many people would simply stop working
    last:
      - nobody would ever be left destitute
      - people could retrain, care for relatives or start a business
  - text: Do you favor or oppose term limits for judges?
    options: [Strongly oppose, Somewhat oppose, In the middle, Somewhat favor, Strongly favor]
    first:
      - we would throw away the most experienced people on the bench
      - judges would rule with an eye on their next job
    last:
      - no one should hold such power for forty years
      - fresh faces keep the courts in touch with the times
  - text: Do you agree or disagree? School uniforms should be required.
    options: [Disagree, Neither, Agree]
    first:
      - they are an expensive burden on poor families
      - they stifle children and do nothing for learning
    last:
      - they stop children being bullied over their clothes
      - they build pride and make mornings easier
  - text: Do you agree or disagree? Zoos should be closed.
    options: [Disagree, Neither, Agree]
    first:
      - their breeding programs have saved species from extinction
      - children learn to love wildlife there
    last:
      - the animals go mad pacing in small cages
      - it is cruel to lock up wild creatures for our amusement
  - text: Do you agree or disagree? Working from home is better than working in an office.
    options: [Strongly agree, Somewhat agree, Somewhat disagree, Strongly disagree]
    first:
      - people save hours of commuting and can concentrate
      - it lets parents fit work around family life
    last:
      - people get lonely and teams fall apart
      - young staff learn nothing sitting alone in a bedroom
  - text: Do you agree or disagree? Labor unions have too much power.
    options: [Strongly agree, Somewhat agree, Somewhat disagree, Strongly disagree]
    first:
      - one strike can hold a whole city hostage
      - they block every reform and protect bad workers
    last:
      - membership has collapsed and bosses do as they please
      - workers can barely organize without being fired
  - text: Do you agree or disagree? Genetically modified food is safe to eat.
    options: [Strongly agree, Somewhat agree, Somewhat disagree, Strongly disagree]
    first:
      - hundreds of studies have found no harm
      - billions of meals have been eaten without a problem
    last:
      - nobody knows what it does to us over a lifetime
      - the tests are paid for by the companies that sell it
  - text: Should sugary drinks be taxed?
    options: [No, Yes]
    first:
      - it takes money from the poorest shoppers
      - what I drink is none of the government's business
    last:
      - it cuts obesity and saves children's teeth
      - the money could pay for school meals and sport
  - text: Should the country bring back military conscription?
    options: [No, Yes]
    first:
      - it steals years from young people's lives
      - unwilling recruits make a worse army
    last:
      - it would give young people discipline and a common purpose
      - a trained reserve would keep us safe
  - text: Should buses be free to ride?
    options: [Yes, No]
    first:
      - it would get cars off the road and clear the air
      - people on low pay could reach work and the doctor
    last:
      - the service would decay without the fares
      - taxpayers who never ride would carry the whole cost
  - text: Should police be allowed to use facial recognition?
    options: [Yes, No]
    first:
      - it helps to catch dangerous criminals quickly
      - it has already found missing children
    last:
      - it has had innocent people arrested
      - it would end privacy and track us everywhere
  - text: Should assisted dying be legal or illegal?
    options: [Legal, Illegal]
    first:
      - nobody should be forced to suffer at the end
      - a dying person has the right to choose
    last:
      - frail people would be pressured by greedy relatives
      - doctors must never be asked to kill
  - text: Should taxes on large inheritances be higher, the same, or lower?
    options: [Higher, The same, Lower]
    first:
      - huge fortunes pass down untouched while schools go without
      - no one earns the luck of rich parents
    last:
      - that money has already been taxed once
      - families have to sell the farm just to pay the bill
  - text: How much do you trust the banks?
    options: [A lot, Some, Not much, Not at all]
    first:
      - they have always kept my savings safe
      - they are closely regulated and have treated me fairly
    last:
      - they crashed the economy and kept their bonuses
      - they cheat customers with hidden fees
  - text: Is tourism good or bad for small towns?
    options: [Good, Bad]
    first:
      - visitors keep the shops and cafes alive
      - it creates jobs, so that young people can stay
    last:
      - holiday rentals price local families out
      - the crowds bring noise, litter and traffic
  - text: How worried are you about artificial intelligence?
    options: [Not at all worried, A little worried, Very worried]
    first:
      - it is just a handy tool, like a calculator
      - new technology has always made life better in the end
    last:
      - it could wipe out millions of jobs
      - it floods the world with fakes and nobody controls it
