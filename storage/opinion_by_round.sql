-- The weighted mean stance in each round and arm of the latest run, from 0 (the first option) to 1 (the last).
SELECT a.question_id, a.item, a.arm, a.round, round(sum(p.weight * a.value) / sum(p.weight), 3) AS mean, count(*) AS n
FROM v_answers a JOIN v_personas p USING (run_id, persona_id)
WHERE a.value IS NOT NULL AND a.run_id = (SELECT run_id FROM v_runs ORDER BY created_at DESC LIMIT 1)
GROUP BY a.question_id, a.item, a.arm, a.round;
