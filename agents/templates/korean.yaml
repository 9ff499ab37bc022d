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

read: |-
  {% for text in texts %}방금 다음 글을 읽었습니다.
  """
  {{ text }}
  """
  {% endfor %}
neutral_text: >-
  먼저 상자를 열고 부품을 평평한 곳에 늘어놓습니다. 부품은 여러 종류이며 쓰임이 저마다 다릅니다. 익숙해지려면 시간이 조금 걸릴 수
  있습니다. 자세한 내용과 운영 시간은 다음 절에 나와 있습니다.
neutral_talk: |-
  오늘 아침에 엘리베이터를 한참 기다렸어요.
  다음 주에 동생이 며칠 묵으러 와요.
  우산을 옆방에 두고 온 것 같아요.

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

synthesise: |-
  다음 사람들은 각각 인구의 같은 몫을 대표합니다. 질문: {{ question }}
  {% for number, text in voices.items() %}[{{ number }}] {{ text }}
  {% endfor %}각 의견을 같은 비중으로 다루어 짧게 요약하고, 일치하는 점과 갈리는 점을 밝히세요. 새로운 사실, 수치, 의견은 덧붙이지 마세요. 모든 문장 끝에 [1][3]처럼 근거가 된 번호를 달고, 모든 번호를 인용하세요.
concerned: |-
  패널에게 물을 질문: {{ question }}
  사람들은 다음 항목과 값으로 기술됩니다.
  {% for name, values in fields.items() %}{{ name }}: {{ values | join(" / ") }}
  {% endfor %}질문이 일부 사람에게만 해당하면 {"항목": ["값", "값"]} 형식의 JSON으로 그들을 고르세요. 모두에게 해당하면 {}라고 답하세요. JSON만 답하세요.
judge: |-
  다음 답변이 인물에 충실한지 판단하세요.
  인물: {{ item.persona }}
  상황: {{ item.scenario }}
  살펴볼 특성: {{ item.trait }}
  충실한 행동: {{ item.faithful }} {{ item.explanation }}
  질문: {{ item.open }}
  답변: {{ reply }}
  한두 문장으로 이유를 쓰세요. 질문을 피하는 답변은 충실하지 않습니다. 마지막에 다음 JSON을 쓰세요. 점수는 1(전혀 맞지 않음)부터 5(완전히 맞음)까지입니다: {"satisfied": true 또는 false, "score": 1~5}
