-- Model calls and tokens for each run.
SELECT r.run_id, r.name, sum(c.attempts) AS calls,
    sum(json_extract(c.reply, '$.input_tokens')) AS input_tokens,
    sum(json_extract(c.reply, '$.output_tokens')) AS output_tokens
FROM v_runs r JOIN v_calls c USING (run_id)
GROUP BY r.run_id;
