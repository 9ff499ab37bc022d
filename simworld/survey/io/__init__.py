"""Reading survey files, and the tables of respondents that they describe."""
