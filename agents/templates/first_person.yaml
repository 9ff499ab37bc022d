# Replaces only the persona template, for `mind: {templates: first_person.yaml}`.
persona: >-
  This is how you would introduce yourself: "
  {%- for name, value in profile.items() %}My {{ name }}: {{ value }}.{{ " " if not loop.last }}{% endfor %}"
