-- The remarks after which most listeners came over to the speaker's answer, in the latest run. They heard other
-- remarks too, so this shows where to read and proves no cause.
SELECT u.utterance_id, u.text, u.stance, count(*) AS disagreed, sum(now.answer = u.stance) AS came_over
FROM v_heard h
JOIN v_utterances u USING (run_id, arm, replicate, round, utterance_id)
JOIN v_answers now ON (now.run_id, now.arm, now.replicate, now.round, now.persona_id, now.question_id, now.item)
    = (h.run_id, h.arm, h.replicate, h.round, h.listener_id, u.question_id, '')
JOIN v_answers was ON (was.run_id, was.arm, was.replicate, was.round, was.persona_id, was.question_id, was.item)
    = (h.run_id, h.arm, h.replicate, h.round - 1, h.listener_id, u.question_id, '')
WHERE was.answer != u.stance AND h.listener_id != u.persona_id
    AND h.run_id = (SELECT run_id FROM v_runs ORDER BY created_at DESC LIMIT 1)
GROUP BY u.utterance_id
ORDER BY came_over DESC, disagreed
LIMIT 20;
