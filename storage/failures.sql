-- What failed in each run, and why.
SELECT run_id, purpose, question_id, count(*) AS times, min(error) AS example
FROM v_failures
GROUP BY run_id, purpose, question_id, substr(error, 1, 30)
ORDER BY times DESC;
