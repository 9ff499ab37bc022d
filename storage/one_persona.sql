-- All that persona 0 answered, said and heard in the latest run. For another, change the number.
WITH chosen AS (SELECT (SELECT run_id FROM v_runs ORDER BY created_at DESC LIMIT 1) AS run_id, 0 AS persona_id)
SELECT arm, replicate, round, question_id, event, text FROM (
    SELECT arm, replicate, round, question_id, 1e9 AS turn, trim('answered ' || item) AS event,
        coalesce(answer, status) AS text
    FROM chosen JOIN v_answers USING (run_id, persona_id)
    UNION ALL
    SELECT h.arm, h.replicate, h.round, u.question_id, h.turn,
        CASE u.persona_id WHEN chosen.persona_id THEN 'said' ELSE 'heard ' || u.persona_id END, u.text
    FROM chosen
    JOIN v_heard h ON (h.run_id, h.listener_id) = (chosen.run_id, chosen.persona_id)
    JOIN v_utterances u USING (run_id, arm, replicate, round, utterance_id)
)
ORDER BY replicate, arm, round, turn, question_id;
