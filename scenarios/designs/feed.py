"""A feed: people post to their followers, who like what they read, and authors see their likes. Are posts liked more
by those who already agree? Usage: python feed.py [MODEL]"""

import sys
from collections import Counter

import simworld as sw

ISSUE = sw.Question(id="cars", text="Should cars be banned from the town centre?", options=["No", "Yes"])


class Feed(sw.Protocol):
    def __init__(self, posting=0.5):
        self.posting = posting  # the chance that a user posts in a round

    def round(self, floor):
        authors = [user for user in floor.personas if floor.rng.random() < self.posting]
        posts = floor.speak(authors, instruction="Write a short post about this for your followers.")
        feeds = {user: [post.name for post in floor.heard(user) if post.kind == "speech"] for user in floor.personas}
        ask = {"id": "like", "text": "Whose new posts do you like?", "type": "multi", "exclusive": ["Nobody's"]}
        buttons = {user: sw.Question(**ask, options=[*feed, "Nobody's"]) for user, feed in feeds.items() if feed}
        likes = Counter(name for liked in floor.ask(buttons, buttons).values() for name in liked or ())
        news = {post.speaker: f"Likes for your last post: {likes[post.name]}." for post in posts}
        floor.tell(news, news, treatment=False)


PROTOCOLS, AGENT = [Feed()], None
PAIRS = """
SELECT iif(post.stance = reader.answer, 'agrees', 'disagrees') AS reader,
    avg(post.persona_name IN (SELECT value FROM json_each(a.answer))) AS liked, count(*) AS n
FROM v_utterances post JOIN v_heard h USING (run_id, arm, replicate, round, utterance_id)
JOIN v_actions a USING (run_id, arm, replicate, round)
JOIN v_answers reader USING (run_id, arm, replicate)
WHERE run_id = :run_id AND arm = 'debate' AND post.kind = 'speech' AND h.listener_id != post.persona_id
    AND a.persona_id = h.listener_id AND a.status = 'ok'
    AND reader.persona_id = h.listener_id AND reader.round = post.round - 1 AND reader.status = 'ok'
GROUP BY 1
"""


def study(mind, size=12, rounds=3):
    world = sw.World(sw.datasets.us_adults().sample(size, seed=1), mind, graph=sw.graphs.small_world(4), seed=1)
    return world.deliberate(ISSUE, protocol=PROTOCOLS[0], rounds=rounds, arms=["debate", "monologue"], name="feed")


def result(run):
    """The share of the posts that readers saw and liked, by whether they held the author's view beforehand."""
    return run.query(PAIRS).set_index("reader")


if __name__ == "__main__":
    print(result(study(sw.Mind(model=sys.argv[1] if sys.argv[1:] else "hf:HuggingFaceTB/SmolLM3-3B"))))
