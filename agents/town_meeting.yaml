# Written personas, for `population: {personas: town_meeting.yaml}`. Any field may be used; a model sees them all.
personas:
  - {id: nurse, age: 27, job: nurse on night shifts, gets around by: bus}
  - {id: grocer, age: 54, job: owns a grocery on the main street, gets around by: van}
  - {id: student, age: 20, job: student, gets around by: bicycle}
  - {id: retiree, age: 76, job: retired, gets around by: car, health: cannot walk far}
