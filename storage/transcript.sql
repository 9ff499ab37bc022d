-- What was said in the latest run's debate arm.
SELECT question_id, replicate, round, persona_id, stance, text
FROM v_utterances
WHERE arm = 'debate' AND run_id = (SELECT run_id FROM v_runs ORDER BY created_at DESC LIMIT 1)
ORDER BY question_id, replicate, round, turn, persona_id;
