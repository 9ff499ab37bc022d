-- Who changed their answer in the latest run, and what they heard from others in that round.
SELECT now.arm, now.replicate, now.round, now.persona_id, now.question_id, was.answer AS was, now.answer AS now,
    (
        SELECT group_concat(u.persona_id || ': ' || u.text, ' | ')
        FROM v_heard h CROSS JOIN v_utterances u USING (run_id, arm, replicate, round, utterance_id)
        WHERE (h.run_id, h.arm, h.replicate, h.round, h.listener_id, u.question_id)
            = (now.run_id, now.arm, now.replicate, now.round, now.persona_id, now.question_id)
            AND u.persona_id != h.listener_id
    ) AS heard
FROM v_answers now JOIN v_answers was USING (run_id, arm, replicate, persona_id, question_id, item)
WHERE was.round = now.round - 1 AND was.answer != now.answer
    AND now.run_id = (SELECT run_id FROM v_runs ORDER BY created_at DESC LIMIT 1);
