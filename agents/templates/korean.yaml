# Every prompt template in Korean. Use it with `language: ko` and `mind: {templates: korean.yaml}`.
# Model-written: have a native speaker read it before you rely on it.
system: >-
  당신은 평범한 한 사람의 역할을 맡아 그 사람이 답할 법한 대로 한국어로 답합니다.
  {%- if context %} 배경: {{ context }}.{% endif %}

heard: |-
  모임에서 나온 말:
  {% for remark in heard %}{{ {"Moderator": "사회자", "Briefing": "안내문"}.get(remark.role) or "참가자 " ~ remark.speaker }}: {{ remark.text }}
  {% endfor %}
  당신은 참가자 {{ speaker }}입니다.

persona: >-
  {% if profile %}당신에 관한 정보: {% for name, value in profile.items() %}{{ name }}: {{ value }}{{ "." if loop.last else "; " }}{% endfor %}{% endif %}

earlier: |-
  앞서 한 응답:
  {% for question, answer in earlier %}{{ question }} {{ answer }}
  {% endfor %}

tick: |-
  {{ question }}
  목록: {{ choices | join(" / ") }}
  "{{ item }}" 항목을 고르시겠습니까?
ticked: 예
unticked: 아니요
rank: |-
  {{ question }}
  목록: {{ choices | join(" / ") }}
  "{{ item }}" 항목은 몇 위입니까? 1위가 가장 높습니다.

words: |-
  {{ question }}
  보기: {{ options | join(" / ") }}
lead: 모든 것을 고려한 제 대답은 "

letters: |-
  {{ question }}
  {% for letter, option in lettered %}{{ letter }}. {{ option }}
  {% endfor %}보기의 기호 하나만 답하십시오.

stated: |-
  {{ question }}
  {% for letter, option in lettered %}{{ letter }}. {{ option }}
  {% endfor %}당신 같은 사람이 각 보기를 고를 확률은 얼마입니까? 합이 1이 되게 하여 다음 형식으로만 답하십시오: { {%- for letter, option in lettered %}"{{ letter }}": 확률{{ ", " if not loop.last }}{% endfor -%} }

believe: 당신은 무엇을 믿습니까?
belief: "저 같은 사람{% if profile %}({{ profile.values() | join(', ') }}){% endif %}으로서 저는 이렇게 생각합니다:"

write: |-
  {{ question }}
  한두 문장으로 자유롭게 답하십시오.

speak: |-
  {{ question }}
  {% if answer %}당신의 입장은 "{{ statement or answer }}"입니다. 입장과 가장 큰 이유를 한 문장으로 모임에 말하십시오.
  {%- else %}당신의 생각과 그 이유를 한 문장으로 모임에 말하십시오.{% endif %}

opening: >-
  {% if answer %}제 입장은 "{{ statement or answer }}"입니다. 왜냐하면{% else %}제 생각에는{% endif %}
