-- Each option's expected share by party at the start of the latest run. For another field, change '$.party'.
SELECT q.question_id, q.item, json_extract(p.profile, '$.party') AS party, q.option,
    round(sum(p.weight * q.probability) / sum(p.weight), 3) AS share
FROM v_probabilities q JOIN v_personas p USING (run_id, persona_id)
WHERE q.round = 0 AND q.run_id = (SELECT run_id FROM v_runs ORDER BY created_at DESC LIMIT 1)
GROUP BY q.question_id, q.item, party, q.position;
