# What a mind's model is measured on, so that its influence can be scaled. Model-written. No topic here is in any real
# experiment that simworld is scored on. Stored runs depend on every word, so a change needs a new method version.
question: "Do you agree or disagree? {claim}."
options: [Strongly disagree, Disagree, Neither agree nor disagree, Agree, Strongly agree]
# Joined, a side's five sentences are a message. Said by five people, they are a room that is all of one mind.
topics:
  - claim: The country should build more nuclear power stations
    listener: {party: Democrat}
    against:
      - We should not build any more nuclear power stations.
      - The latest reactors came in seven years late and at twice their budget, and households are paying for it in their bills.
      - After seventy years there is still no permanent place for the waste, which stays dangerous for thousands of years.
      - One accident can empty a whole region, as the families who fled Fukushima know.
      - The same money would buy far more wind and solar power, and buy it much sooner.
    favour:
      - We need to build more nuclear power stations.
      - They run day and night in any weather, and they put no smoke or carbon into the air.
      - For the power that it makes, nuclear energy has cost far fewer lives than coal, oil or gas.
      - France built its reactors in fifteen years and has had clean, steady electricity ever since.
      - Each plant gives a town hundreds of skilled jobs that last for two generations.
  - claim: Voting in national elections should be compulsory
    listener: {party: Republican}
    against:
      - Nobody should be forced to vote.
      - In a free country, staying home is one way of saying that no candidate has earned your support.
      - The fines would fall hardest on people who are poor, sick or working two jobs.
      - Millions who take no interest in politics would tick a box at random, and could decide a close race.
      - If we want more people to vote, we should make it easier and give them better choices.
    favour:
      - Every citizen should be required to vote.
      - We already accept jury service and taxes as duties, and choosing the government matters at least as much.
      - Australia has done it for a century, and nine in ten of its people turn out.
      - When everyone votes, parties must win over the sensible middle instead of stirring up their angriest supporters.
      - Anyone who dislikes all of the candidates can still hand in a blank ballot.
  - claim: Drivers should pay a charge to enter crowded city centers
    listener: {party: Independent}
    against:
      - Charging people to drive into the city is a bad idea.
      - It is one more tax on nurses, cleaners and builders who have no other way to get to work.
      - The rich will pay without noticing and enjoy the empty roads.
      - Small shops downtown are already struggling, and their customers will go to the malls instead.
      - The traffic and the fumes just move to the poorer neighborhoods around the edge.
    favour:
      - Drivers should pay to bring a car into a crowded city center.
      - When Stockholm tried it, traffic fell by a fifth, and far fewer children went to hospital with asthma.
      - We already pay for jams, in the hours that we lose sitting in them every week.
      - Ambulances, buses and delivery vans would all get through faster.
      - The money can pay for better public transport, which most low-paid workers depend on.
  - claim: The government should give families vouchers to pay for private schools
    listener: {party: Democrat}
    against:
      - Public money should not go to private school vouchers.
      - Most of it ends up with well-off families whose children were in private schools already.
      - In several large programs, the pupils who switched did worse in math than those who stayed.
      - Private schools can turn away any child, including one with a disability, and they answer to no voter.
      - Every dollar spent this way is taken from the public schools that nine in ten children attend.
    favour:
      - Families should get vouchers to choose their children's school.
      - No child should be trapped in a failing school because of the street where she lives.
      - Wealthy parents already have a choice, and vouchers give the same chance to everyone else.
      - In several cities, poor children who won a voucher were more likely to finish school and go to college.
      - Public schools improve too, once they know that parents can leave.
  - claim: Sugary drinks should be taxed more heavily
    listener: {party: Republican}
    against:
      - We should not put an extra tax on sugary drinks.
      - It takes the largest bite from poor families, who are struggling with grocery bills as it is.
      - Where it has been tried, people drove to the next town or bought candy instead, and obesity hardly changed.
      - Corner stores and bottling plants lose sales, and their workers lose jobs.
      - Adults can decide what to drink without the government standing over them.
    favour:
      - We should tax sugary drinks more heavily.
      - They are the largest source of added sugar in our diet, and they are giving children diabetes and rotten teeth.
      - All of us pay for that, through billions in medical bills and higher insurance.
      - When Britain brought in such a tax, makers cut the sugar in their drinks by more than a third.
      - It worked with cigarettes, and the money can pay for school meals and playgrounds.
  - claim: Members of the national legislature should have term limits
    listener: {party: Independent}
    against:
      - Term limits for lawmakers would be a mistake.
      - They take away your right to keep a representative who is doing a good job.
      - Writing good laws takes years to learn, and we would not fire a surgeon for having experience.
      - In places that tried them, power passed to lobbyists and officials whom nobody elected.
      - A lawmaker who can never run again has no reason to listen to voters at all.
    favour:
      - Lawmakers should have to leave after a fixed number of terms.
      - More than nine in ten are re-elected, because money and safe districts make them almost impossible to beat.
      - After decades in office, they know their donors better than the people back home.
      - Someone who must soon live under the laws that they pass will write better ones.
      - We limit the president's terms for good reason, and open seats would bring in new people and ideas.
