-- Null unless the profile names the persona.
ALTER TABLE personas ADD COLUMN name TEXT;

-- A JSON object, as for an answer. Its `recalled` lists the utterances that the prompt held.
ALTER TABLE utterances ADD COLUMN details TEXT;

-- The state as a Python literal, where JSON would change it, as it does a dict whose keys are numbers.
ALTER TABLE states ADD COLUMN literal TEXT;

-- `number` is the persona's connected group, from 1.
CREATE TABLE members (
    graph INTEGER NOT NULL REFERENCES graphs ON DELETE CASCADE,
    persona INTEGER NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (graph, persona)
) WITHOUT ROWID;

-- Answers to a protocol's questions. `topic` is the agenda item's id, and `question` is what was asked, as JSON.
CREATE TABLE actions (
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    topic TEXT NOT NULL,
    turn INTEGER NOT NULL,
    persona INTEGER NOT NULL,
    question TEXT NOT NULL,
    status INTEGER NOT NULL,
    answer TEXT,
    value REAL,
    source TEXT,
    probabilities TEXT,
    details TEXT NOT NULL,
    PRIMARY KEY (step, topic, turn, persona)
);

-- Changes to the model. `moment` is 0 before the round, 1 during its talk and 2 after it. `persona` is -1 for none.
CREATE TABLE events (
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    moment INTEGER NOT NULL,
    kind TEXT NOT NULL,
    persona INTEGER NOT NULL,
    details TEXT NOT NULL,
    PRIMARY KEY (step, moment, kind, persona)
);

-- These are no part of the run, so they refer to no step, and their calls are not among its calls.
CREATE TABLE interviews (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    id TEXT NOT NULL,
    number INTEGER NOT NULL,
    arm TEXT NOT NULL,
    replicate INTEGER NOT NULL,
    round INTEGER NOT NULL,
    persona INTEGER NOT NULL,
    question TEXT NOT NULL,
    reply TEXT NOT NULL,
    model TEXT,
    prompt TEXT,
    tokens INTEGER NOT NULL,
    money REAL NOT NULL,
    PRIMARY KEY (run, id, number)
);

DROP VIEW v_personas;

DROP VIEW v_failures;

DROP VIEW v_answers;

DROP VIEW v_probabilities;

DROP VIEW v_utterances;

DROP VIEW v_votes;

DROP VIEW v_prompts;

CREATE VIEW v_personas AS
SELECT r.id AS run_id, p.id AS persona_id, p.source_id, p.weight, p.profile, p.extra,
    coalesce(p.name, 'Person ' || p.id) AS persona_name
FROM runs r JOIN personas p ON p.run = r.key;

-- As a subquery, the group costs nothing where it is not selected.
CREATE VIEW v_answers AS
SELECT r.id AS run_id, s.arm, s.replicate, s.round, a.persona AS persona_id, i.question_id, i.item,
    coalesce(a.text, o.label) AS answer,
    a.value,
    CASE a.given WHEN 1 THEN 'given' ELSE 'predicted' END AS origin,
    CASE a.status WHEN 0 THEN 'ok' WHEN 1 THEN 'failed' ELSE 'skipped' END AS status,
    a.source,
    json_extract(a.details, '$.order_gap') AS order_gap,
    coalesce(json_extract(a.details, '$.uninformative'), 0) AS uninformative,
    json_extract(a.details, '$.error') AS error,
    (SELECT number FROM members m WHERE m.graph = s.graph AND m.persona = a.persona) AS "group"
FROM runs r
JOIN steps s ON s.run = r.key
JOIN items i ON i.run = r.key
JOIN answers a ON a.step = s.key AND a.item = i.key
LEFT JOIN options o ON o.item = a.item AND o.position = a.choice;

CREATE VIEW v_probabilities AS
SELECT r.id AS run_id, s.arm, s.replicate, s.round, a.persona AS persona_id, i.question_id, i.item,
    o.label AS option, o.position,
    CAST(json_extract(a.probabilities, '$[' || o.position || ']') AS REAL) AS probability,
    (SELECT number FROM members m WHERE m.graph = s.graph AND m.persona = a.persona) AS "group"
FROM runs r
JOIN steps s ON s.run = r.key
JOIN items i ON i.run = r.key
JOIN answers a ON a.step = s.key AND a.item = i.key
JOIN options o ON o.item = i.key
WHERE a.probabilities IS NOT NULL;

CREATE VIEW v_utterances AS
SELECT r.id AS run_id, s.arm, s.replicate, s.round, u.persona AS persona_id, u.question_id,
    u.turn, u.id AS utterance_id, u.text, u.stance, u.opening, u.kind,
    (SELECT number FROM members m WHERE m.graph = s.graph AND m.persona = u.persona) AS "group",
    (SELECT coalesce(p.name, 'Person ' || p.id) FROM personas p WHERE p.run = r.key AND p.id = u.persona)
        AS persona_name
FROM runs r JOIN steps s ON s.run = r.key JOIN utterances u ON u.step = s.key
WHERE u.text IS NOT NULL;

CREATE VIEW v_votes AS
SELECT r.id AS run_id, s.arm, s.replicate, s.round, v.persona AS persona_id, v.question_id, v.choice AS vote,
    (SELECT number FROM members m WHERE m.graph = s.graph AND m.persona = v.persona) AS "group"
FROM runs r JOIN steps s ON s.run = r.key JOIN votes v ON v.step = s.key;

CREATE VIEW v_actions AS
SELECT r.id AS run_id, s.arm, s.replicate, s.round, a.persona AS persona_id,
    json_extract(a.question, '$.id') AS question_id, a.topic, a.turn,
    json_extract(a.question, '$.type') AS type,
    coalesce(json_extract(a.details, '$.text'), json_extract(a.question, '$.text')) AS text,
    json_extract(a.question, '$.options') AS options,
    a.answer, a.value,
    CASE a.status WHEN 0 THEN 'ok' ELSE 'failed' END AS status,
    a.source, a.probabilities,
    json_extract(a.details, '$.error') AS error,
    (SELECT number FROM members m WHERE m.graph = s.graph AND m.persona = a.persona) AS "group"
FROM runs r JOIN steps s ON s.run = r.key JOIN actions a ON a.step = s.key;

CREATE VIEW v_recalled AS
SELECT run_id, arm, replicate, round, persona_id, question_id, purpose, turn, held.key AS position,
    held.value AS utterance_id,
    NOT EXISTS (SELECT 1 FROM json_each(details, '$.clipped') cut WHERE cut.key = held.value) AS whole
FROM (
    SELECT r.id AS run_id, s.arm, s.replicate, s.round, a.persona AS persona_id, i.question_id, 'answer' AS purpose,
        NULL AS turn, a.details
    FROM runs r JOIN steps s ON s.run = r.key JOIN items i ON i.run = r.key
    JOIN answers a ON a.step = s.key AND a.item = i.key
    UNION ALL
    SELECT r.id, s.arm, s.replicate, s.round, u.persona, u.question_id, 'speech', u.turn, u.details
    FROM runs r JOIN steps s ON s.run = r.key JOIN utterances u ON u.step = s.key
    UNION ALL
    SELECT r.id, s.arm, s.replicate, s.round, a.persona, json_extract(a.question, '$.id'), 'action', a.turn, a.details
    FROM runs r JOIN steps s ON s.run = r.key JOIN actions a ON a.step = s.key
) CROSS JOIN json_each(details, '$.recalled') held;

CREATE VIEW v_events AS
SELECT r.id AS run_id, s.arm, s.replicate, s.round, nullif(e.persona, -1) AS persona_id, e.kind,
    CASE e.moment WHEN 0 THEN 'before' WHEN 1 THEN 'during' ELSE 'after' END AS moment, e.details
FROM runs r JOIN steps s ON s.run = r.key JOIN events e ON e.step = s.key;

CREATE VIEW v_interviews AS
SELECT r.id AS run_id, i.id AS interview_id, i.number, i.arm, i.replicate, i.round, i.persona AS persona_id,
    i.question, i.reply, i.model, i.prompt, i.tokens, i.money
FROM runs r JOIN interviews i ON i.run = r.key;

-- CROSS fixes the order. Left to itself, SQLite would go through all of the calls for each answer.
CREATE VIEW v_prompts AS
SELECT r.id AS run_id, s.arm, s.replicate, s.round, a.persona AS persona_id, i.question_id, i.item,
    'answer' AS purpose, c.id AS call_id, c.prompt, c.reply
FROM runs r
JOIN steps s ON s.run = r.key
JOIN items i ON i.run = r.key
JOIN answers a ON a.step = s.key AND a.item = i.key
CROSS JOIN json_each(a.details, '$.calls') used
CROSS JOIN calls c ON c.run = r.key AND c.id = used.value
UNION ALL
SELECT r.id, s.arm, s.replicate, s.round, u.persona, u.question_id, '',
    CASE u.kind WHEN 'draft' THEN 'draft' ELSE 'speech' END, c.id, c.prompt, c.reply
FROM runs r
JOIN steps s ON s.run = r.key
JOIN utterances u ON u.step = s.key
JOIN calls c ON c.run = r.key AND c.id = u.call
UNION ALL
SELECT r.id, s.arm, s.replicate, s.round, a.persona, json_extract(a.question, '$.id'), '', 'action',
    c.id, c.prompt, c.reply
FROM runs r
JOIN steps s ON s.run = r.key
JOIN actions a ON a.step = s.key
CROSS JOIN json_each(a.details, '$.calls') used
CROSS JOIN calls c ON c.run = r.key AND c.id = used.value;

CREATE VIEW v_failures AS
SELECT run_id, arm, replicate, round, persona_id, question_id, item, 'answer' AS purpose, error
FROM v_answers WHERE status = 'failed'
UNION ALL
SELECT r.id, s.arm, s.replicate, s.round, u.persona, u.question_id, '',
    CASE u.kind WHEN 'draft' THEN 'draft' ELSE 'speech' END, u.error
FROM runs r JOIN steps s ON s.run = r.key JOIN utterances u ON u.step = s.key
WHERE u.text IS NULL
UNION ALL
SELECT run_id, arm, replicate, round, persona_id, question_id, '', 'probe', error FROM v_probes WHERE error IS NOT NULL
UNION ALL
SELECT run_id, arm, replicate, round, persona_id, question_id, '', 'action', error FROM v_actions WHERE status = 'failed';
