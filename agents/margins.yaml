# Target shares, for `margins:`, `rake:` or `quota:`. These are round numbers for illustration, not census figures.
age: {"<35": 28, 35-49: 25, 50-64: 25, 65+: 22}
sex: {female: 51, male: 49}
party: {Democrat: 30, Independent: 42, Republican: 28}
