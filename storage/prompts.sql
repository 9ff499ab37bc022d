-- What the model was sent for persona 0 in the latest run, and its raw replies. For another, change the number.
SELECT arm, replicate, round, question_id, purpose, json_extract(prompt, '$.messages[#-1].content') AS prompt, reply
FROM v_prompts
WHERE persona_id = 0 AND run_id = (SELECT run_id FROM v_runs ORDER BY created_at DESC LIMIT 1)
ORDER BY replicate, arm, round, purpose DESC, question_id;
