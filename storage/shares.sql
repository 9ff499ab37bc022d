-- The weighted share of each answer in the latest run, by arm and round.
SELECT a.arm, a.round, a.question_id, a.item, a.answer,
    round(sum(p.weight) / sum(sum(p.weight)) OVER (PARTITION BY a.arm, a.round, a.question_id, a.item), 3) AS share
FROM v_answers a JOIN v_personas p USING (run_id, persona_id)
WHERE a.status = 'ok' AND a.run_id = (SELECT run_id FROM v_runs ORDER BY created_at DESC LIMIT 1)
GROUP BY a.arm, a.round, a.question_id, a.item, a.answer;
