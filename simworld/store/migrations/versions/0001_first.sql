-- The tables are private. The views at the end are the public format.

-- Runs that belong together. `about` is JSON: for an audit, its effect and what it could not vary.
CREATE TABLE sweeps (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    about TEXT NOT NULL
);

-- A deleted run's key is never used again.
CREATE TABLE runs (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    status TEXT NOT NULL,
    seed INTEGER NOT NULL,
    created_at TEXT NOT NULL,
    study TEXT NOT NULL,
    mind TEXT NOT NULL,
    versions TEXT NOT NULL,
    cause TEXT
);

CREATE TABLE swept (
    sweep INTEGER NOT NULL REFERENCES sweeps ON DELETE CASCADE,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    settings TEXT NOT NULL,
    PRIMARY KEY (sweep, run)
) WITHOUT ROWID;

-- The population, the fit, its parameters and the comparison data, each in its own versioned format. A `derived`
-- file, such as the scores, was worked out from the answers.
CREATE TABLE files (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    name TEXT NOT NULL,
    data BLOB NOT NULL,
    derived INTEGER NOT NULL,
    PRIMARY KEY (run, name)
);

CREATE TABLE personas (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    id INTEGER NOT NULL,
    source_id TEXT NOT NULL,
    weight REAL NOT NULL,
    profile TEXT NOT NULL,
    extra TEXT NOT NULL,
    PRIMARY KEY (run, id)
) WITHOUT ROWID;

-- Steps with the same ties share one graph.
CREATE TABLE graphs (
    key INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    digest TEXT NOT NULL,
    UNIQUE (run, digest)
);

-- A tie that works both ways has two rows.
CREATE TABLE edges (
    graph INTEGER NOT NULL REFERENCES graphs ON DELETE CASCADE,
    speaker INTEGER NOT NULL,
    listener INTEGER NOT NULL,
    weight REAL NOT NULL,
    PRIMARY KEY (graph, speaker, listener)
) WITHOUT ROWID;

CREATE TABLE items (
    key INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    question_id TEXT NOT NULL,
    item TEXT NOT NULL,
    position INTEGER NOT NULL,
    type TEXT NOT NULL,
    text TEXT NOT NULL,
    basis TEXT,
    UNIQUE (run, question_id, item)
);

CREATE TABLE options (
    item INTEGER NOT NULL REFERENCES items ON DELETE CASCADE,
    position INTEGER NOT NULL,
    label TEXT NOT NULL,
    PRIMARY KEY (item, position)
) WITHOUT ROWID;

CREATE TABLE steps (
    key INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    arm TEXT NOT NULL,
    replicate INTEGER NOT NULL,
    round INTEGER NOT NULL,
    graph INTEGER,
    UNIQUE (run, arm, replicate, round)
);

-- `status` is 0 for ok, 1 for failed and 2 for skipped. `probabilities` is a JSON array and `details` a JSON object.
CREATE TABLE answers (
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    item INTEGER NOT NULL,
    persona INTEGER NOT NULL,
    status INTEGER NOT NULL,
    given INTEGER NOT NULL DEFAULT 0,
    choice INTEGER,
    value REAL,
    text TEXT,
    source TEXT,
    probabilities TEXT,
    details TEXT,
    PRIMARY KEY (step, item, persona)
) WITHOUT ROWID;

-- A row with no text is a speech that failed.
CREATE TABLE utterances (
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    id TEXT NOT NULL,
    question_id TEXT NOT NULL,
    turn INTEGER NOT NULL,
    persona INTEGER NOT NULL,
    stance TEXT,
    text TEXT,
    opening TEXT NOT NULL,
    error TEXT,
    call TEXT,
    kind TEXT NOT NULL,
    PRIMARY KEY (step, id)
);

CREATE TABLE heard (
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    turn INTEGER NOT NULL,
    listener INTEGER NOT NULL,
    utterance TEXT NOT NULL,
    PRIMARY KEY (step, listener, turn, utterance)
) WITHOUT ROWID;

-- `probabilities` is a JSON object, by option. For a probe of the profile, `question_id` is the field.
CREATE TABLE probes (
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    question_id TEXT NOT NULL,
    probe TEXT NOT NULL,
    number INTEGER NOT NULL,
    persona INTEGER NOT NULL,
    probabilities TEXT,
    text TEXT,
    details TEXT NOT NULL,
    PRIMARY KEY (step, question_id, probe, number, persona)
) WITHOUT ROWID;

-- A row with no choice is an abstention.
CREATE TABLE votes (
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    question_id TEXT NOT NULL,
    persona INTEGER NOT NULL,
    choice TEXT,
    PRIMARY KEY (step, question_id, persona)
) WITHOUT ROWID;

CREATE TABLE states (
    step INTEGER NOT NULL REFERENCES steps ON DELETE CASCADE,
    persona INTEGER NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (step, persona)
) WITHOUT ROWID;

-- `tokens` and `money` count against the budget, and an attempt that was never answered counts at its most. `scope` is
-- set on a reply that other runs may use. `rejected` is an unusable reply whose call was made again.
CREATE TABLE calls (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    id TEXT NOT NULL,
    prompt TEXT NOT NULL,
    reply TEXT,
    attempts INTEGER NOT NULL DEFAULT 0,
    tokens INTEGER NOT NULL DEFAULT 0,
    money REAL NOT NULL DEFAULT 0,
    scope TEXT,
    rejected TEXT,
    PRIMARY KEY (run, id)
);

CREATE INDEX shared_calls ON calls (id);

-- Replies to calls that belong to no run.
CREATE TABLE cache (
    scope TEXT NOT NULL,
    id TEXT NOT NULL,
    reply TEXT NOT NULL,
    PRIMARY KEY (id, scope)
);

CREATE VIEW v_runs AS
SELECT id AS run_id, name, status, seed, created_at, cause, study, mind, versions FROM runs;

CREATE VIEW v_personas AS
SELECT r.id AS run_id, p.id AS persona_id, p.source_id, p.weight, p.profile, p.extra
FROM runs r JOIN personas p ON p.run = r.key;

CREATE VIEW v_sweeps AS
SELECT w.id AS sweep_id, w.name, w.kind, r.id AS run_id, m.settings
FROM sweeps w JOIN swept m ON m.sweep = w.key JOIN runs r ON r.key = m.run;

CREATE VIEW v_edges AS
SELECT r.id AS run_id, s.arm, s.replicate, s.round, e.speaker AS speaker_id, e.listener AS listener_id, e.weight
FROM runs r JOIN steps s ON s.run = r.key JOIN edges e ON e.graph = s.graph;

CREATE VIEW v_questions AS
SELECT r.id AS run_id, i.question_id, i.item, i.position, i.type, i.text, i.basis
FROM runs r JOIN items i ON i.run = r.key;

CREATE VIEW v_answers AS
SELECT r.id AS run_id, s.arm, s.replicate, s.round, a.persona AS persona_id, i.question_id, i.item,
    coalesce(a.text, o.label) AS answer,
    a.value,
    CASE a.given WHEN 1 THEN 'given' ELSE 'predicted' END AS origin,
    CASE a.status WHEN 0 THEN 'ok' WHEN 1 THEN 'failed' ELSE 'skipped' END AS status,
    a.source,
    json_extract(a.details, '$.order_gap') AS order_gap,
    coalesce(json_extract(a.details, '$.uninformative'), 0) AS uninformative,
    json_extract(a.details, '$.error') AS error
FROM runs r
JOIN steps s ON s.run = r.key
JOIN items i ON i.run = r.key
JOIN answers a ON a.step = s.key AND a.item = i.key
LEFT JOIN options o ON o.item = a.item AND o.position = a.choice;

CREATE VIEW v_probabilities AS
SELECT r.id AS run_id, s.arm, s.replicate, s.round, a.persona AS persona_id, i.question_id, i.item,
    o.label AS option, o.position,
    CAST(json_extract(a.probabilities, '$[' || o.position || ']') AS REAL) AS probability
FROM runs r
JOIN steps s ON s.run = r.key
JOIN items i ON i.run = r.key
JOIN answers a ON a.step = s.key AND a.item = i.key
JOIN options o ON o.item = i.key
WHERE a.probabilities IS NOT NULL;

CREATE VIEW v_utterances AS
SELECT r.id AS run_id, s.arm, s.replicate, s.round, u.persona AS persona_id, u.question_id,
    u.turn, u.id AS utterance_id, u.text, u.stance, u.opening, u.kind
FROM runs r JOIN steps s ON s.run = r.key JOIN utterances u ON u.step = s.key
WHERE u.text IS NOT NULL;

CREATE VIEW v_heard AS
SELECT r.id AS run_id, h.utterance AS utterance_id, h.listener AS listener_id, s.arm, s.replicate, s.round, h.turn
FROM runs r JOIN steps s ON s.run = r.key JOIN heard h ON h.step = s.key;

CREATE VIEW v_probes AS
SELECT r.id AS run_id, s.arm, s.replicate, s.round, p.persona AS persona_id, p.question_id, p.probe, p.number,
    p.probabilities, p.text, json_extract(p.details, '$.error') AS error
FROM runs r JOIN steps s ON s.run = r.key JOIN probes p ON p.step = s.key;

CREATE VIEW v_votes AS
SELECT r.id AS run_id, s.arm, s.replicate, s.round, v.persona AS persona_id, v.question_id, v.choice AS vote
FROM runs r JOIN steps s ON s.run = r.key JOIN votes v ON v.step = s.key;

CREATE VIEW v_seats AS
SELECT r.id AS run_id, seat.key + 1 AS seat, json_extract(seat.value, '$.persona') AS persona_id,
    CAST(member.key AS INTEGER) AS member_id, member.value AS share
FROM runs r, json_each(r.study, '$.panel.seats') seat, json_each(seat.value, '$.members') member;

CREATE VIEW v_states AS
SELECT r.id AS run_id, s.arm, s.replicate, s.round, t.persona AS persona_id, t.state
FROM runs r JOIN steps s ON s.run = r.key JOIN states t ON t.step = s.key;

CREATE VIEW v_calls AS
SELECT r.id AS run_id, c.id AS call_id, json_extract(c.prompt, '$.kind') AS kind, c.prompt, c.reply, c.attempts,
    json_extract(c.reply, '$.input_tokens') AS input_tokens,
    json_extract(c.reply, '$.output_tokens') AS output_tokens,
    c.tokens, c.money
FROM runs r JOIN calls c ON c.run = r.key;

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
SELECT r.id, s.arm, s.replicate, s.round, u.persona, u.question_id, '', 'speech', c.id, c.prompt, c.reply
FROM runs r
JOIN steps s ON s.run = r.key
JOIN utterances u ON u.step = s.key
JOIN calls c ON c.run = r.key AND c.id = u.call;

CREATE VIEW v_failures AS
SELECT run_id, arm, replicate, round, persona_id, question_id, item, 'answer' AS purpose, error
FROM v_answers WHERE status = 'failed'
UNION ALL
SELECT r.id, s.arm, s.replicate, s.round, u.persona, u.question_id, '', 'speech', u.error
FROM runs r JOIN steps s ON s.run = r.key JOIN utterances u ON u.step = s.key
WHERE u.text IS NULL
UNION ALL
SELECT run_id, arm, replicate, round, persona_id, question_id, '', 'probe', error FROM v_probes WHERE error IS NOT NULL;
