-- What each run paid for. Money is at the prices that its mind was given.
SELECT r.run_id, r.name, sum(c.attempts) AS calls, sum(c.attempts = 0) AS from_earlier_runs, sum(c.tokens) AS tokens,
    round(sum(c.money), 4) AS money
FROM v_runs r JOIN v_calls c USING (run_id)
GROUP BY r.run_id
ORDER BY r.created_at;
