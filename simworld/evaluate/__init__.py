"""Evaluators, each a callable from a stored run to a frame of scores. They never call a mind.

`base` has that frame, `answers` reads what the personas gave, `benchmark` has the real answers to score against, and
`change` what the measures of a deliberation share. `defaults` chooses the evaluators for a run that names none.
"""
