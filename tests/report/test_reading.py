"""Whether a reader can get at a report's answer: on a phone, by keyboard and on paper."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import SCALE, SMALL_MODEL, Fixed, Follower, personas, protocol
from pypdf import PdfReader

import simworld as sw

pytestmark = pytest.mark.browser

OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true); draw()"
# The pairs of labels that overprint each other or a chart's marks, or that run off its edge.
COLLISIONS = """() => [...document.querySelectorAll('.js-plotly-plot')].flatMap(chart => {
  const boxes = [...chart.querySelectorAll('.ytick text, .legendtext, .annotation-text')]
    .map(each => [each.textContent, each.getBoundingClientRect()]);
  const marks = [...chart.querySelectorAll(".barlayer .point path")]
    .map(each => ['a bar', each.getBoundingClientRect()]);
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
  const whole = chart.getBoundingClientRect();
  return boxes.flatMap(([name, a], n) => [
    ...[...boxes.slice(n + 1), ...marks].filter(([, b]) => meet(a, b)).map(([other]) => [name, other]),
    ...(a.left < whole.left - 1 || a.right > whole.right + 1 || a.top < whole.top - 1 ? [[name, 'the edge']] : []),
  ]);
})"""


def printed(page):
    """The text of the page on A4, with no white space, since a cell may wrap anywhere."""
    pages = PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    return squeezed("".join(each.extract_text() for each in pages))


def squeezed(text):
    return re.sub(r"\s", "", text).replace("ﬁ", "fi").replace("ﬀ", "ff")


def quick(run):
    return run.evaluate(sw.Drift(speech=False), sw.PeerEffect())


def main(page):
    assert page.locator(".main").count() == 1
    assert page.evaluate("document.querySelector('.finding, .note, h2').matches('.main')")
    return page.inner_text(".main")


def test_each_group_has_its_shares_in_figures_on_screen_and_on_paper(opened):
    past, fresh = sw.datasets.gss_spending().split(0.5, seed=1)
    run = sw.World(fresh.people, sw.Mind(fit=past)).survey(fresh.questions[:4], compare_with=fresh)
    scores = run.evaluate(sw.DistributionMatch(by="party"))
    ours = run.shares("party")
    real = sw.DistributionMatch(by="party").shares(run).query("by == 'party'")
    cells = [f"{x.share:.1%} ({x.low:.1%} to {x.high:.1%})" for x in ours.itertuples()]
    cells += [f"{x.real:.1%} ({x.low:.1%} to {x.high:.1%})" for x in real.itertuples()]
    with opened(run.report("report.html", scores=scores, by=["party", "politics", "education"])) as page:
        assert main(page).startswith("Of 100 simulated people")
        assert cells[0] in page.inner_text("body") and cells[35] not in page.inner_text("body")
        stated = re.search(r"Among everyone, the 95% intervals .* within ±(\d+) points", page.inner_text("body"))
        first = run.shares().query("question == @run.questions.ids[0]")
        widest = 100 * max((first["high"] - first["share"]).max(), (first["share"] - first["low"]).max())
        assert widest <= int(stated[1]) < widest + 1
        closed, text = page.locator("details:not([open])").count(), printed(page)
        assert [each for each in cells if squeezed(each) not in text] == []
        assert text.count("Share,withany95%interval") == 4  # each closed chart
        assert text.count("education:graduate") == 4  # the last columns of each wide table
        assert page.locator("details:not([open])").count() == closed > 0


def test_long_labels_can_be_told_apart(opened):
    stem = "I think that the government should spend more on this even if that means higher taxes for "
    groups = [f"People who live in the outer suburbs of the city {each}" for each in ("north", "south", "east")]
    texts = ["How much do you agree with the following statement, " * 5 + f"about {each}?" for each in ("cats", "dogs")]
    options = [stem + each for each in ("me", "all", "the rich", "nobody")]
    questions = [sw.Question(id=f"q{n}", text=text, options=options) for n, text in enumerate(texts)]
    questions.append(sw.Question(id="many", text="Which?", options=options, type="multi"))
    run = sw.World([{"area": each} for each in groups * 2], Follower()).deliberate(questions, rounds=1)
    with opened(run.report("report.html", scores=quick(run), by="area")) as page:
        assert all(f"about {each}?”" in page.inner_text("body") for each in ("cats", "dogs"))
        assert len(set(page.locator("#graph-question option").all_inner_texts())) == 2
        for width in (390, 1100):
            page.set_viewport_size({"width": width, "height": 800})
            page.evaluate(OPEN_ALL + "; drawGraph()")
            assert page.evaluate(COLLISIONS) == []
            heights = page.evaluate(
                "[...document.querySelectorAll('.barlayer .point path')].map(x => x.getBBox().height)"
            )
            assert min(heights) >= 9
        drawn = squeezed("".join(page.locator(".legendtext, .annotation-text, .ytick").all_text_contents()))
        assert all(squeezed(each) in drawn for each in options + groups)
        page.set_viewport_size({"width": 390, "height": 800})


def test_a_backtest_ranks_only_real_methods_and_calls_a_tie_a_tie(opened, toy):
    gss = sw.datasets.gss_spending().split(0.3)[0]
    gss = replace(gss, people=replace(gss.people, profiles=gss.people.profiles[["party"]]))
    result = sw.backtest(gss, "blocks")
    with opened(result.report("backtest.html")) as page:
        text = main(page)
        assert "shown the answers" not in text and "floor" not in text
        real = result.scores.query("metric == 'tv' and not predictor.str.contains('shown|floor')")
        best = real.sort_values("value").iloc[0]
        assert (
            f"With “{best.predictor}”, {100 * best.value:.1f} ({100 * best.low:.1f} to {100 * best.high:.1f})" in text
        )
        assert "shown the answers” were fitted to the answers that they are scored on" in page.inner_text(".notes")
        assert "Every method was fitted without" not in page.inner_text("body")
        assert squeezed(text) in printed(page)
    methods, references = result.figures()["tv"].data
    assert (len(methods.x), len(references.x)) == (len(real), 3) and max(methods.y) < min(references.y)
    same = sw.backtest(toy, minds={"twin": sw.Mind(toy)}, use_answers=False).findings[0]
    assert re.search("“simworld”.*“twin”.* tie for best", same)


def test_six_questions_25_rounds_and_a_vote_are_all_there(opened):
    questions = [SCALE.changed(id=f"q{n}", text=f"Question number {n}?") for n in range(6)]
    run = sw.World(personas(4), Follower(0.9), seed=1).deliberate(questions, rounds=25, vote=True, arms=["debate"])
    with opened(run.report("report.html", scores=run.evaluate(sw.Drift(speech=False)))) as page:
        found = "\n".join(page.locator(".finding").all_inner_texts())
        assert all(f"On “{each.text}”" in found and f"The closing vote on “{each.text}”" in found for each in questions)
        top = run.votes().query("question == 'q5' and group == 'all'").iloc[0]
        assert f"with {top.votes} of 4" in found.splitlines()[-1] and "groups won" in page.inner_text("body")
        page.select_option("#follow", "2")
        for question, told in zip(questions, page.locator(".answered").all_inner_texts(), strict=True):
            given = run.answers(question=question.id, persona=2)["answer"]
            turns = given[given != given.shift()]
            assert re.findall(r"(\w+) (?:at the start|after round (\d+))", told) == [
                (answer, str(round or "")) for round, answer in turns.items()
            ]
            assert told.endswith("up to round 25.")


def test_a_sweep_says_which_setting_matters_and_a_comparison_uses_the_names(opened):
    grid = {"order": [0, 1, 2], "rule.own_weight": [1000, 100, 30, 10, 1]}
    arms = {"debate": {}, "alone": {"like": "monologue"}}
    sweep = sw.World(personas(60), Follower(), seed=1).sweep(SCALE, grid, rounds=1, rule="degroot", arms=arms)
    scores = sweep.evaluate(sw.PeerEffect())
    pulls = scores.query("metric == 'peer_pull'")
    means = 100 * pulls.groupby("rule.own_weight")["value"].mean()
    with opened(sweep.report("sweep.html", scores=scores)) as page:
        assert main(page).startswith("rule.own_weight matters most")
        assert f"is {means.min():z.1f} in 100 where rule.own_weight is 1000, and {means.max():.1f} where" in main(page)
        assert f"rule.own_weight 1”, at {100 * pulls['value'].max():.1f}" in page.inner_text("body")
        assert page.locator(".finding").count() == 2
    runs = [
        sw.World(personas(4), Fixed(tax=[0.7, 0.2, 0.1])).survey(SCALE, name="Before the law"),
        sw.World(personas(6).take(np.arange(2, 6)), Fixed(tax=[0.1, 0.3, 0.6])).survey(SCALE, name="After the law"),
    ]
    with opened(sw.compare(*runs).report("both.html")) as page:
        assert "“Disagree” to tax is highest in “Before the law”, at 70.0 in 100" in main(page)
        assert set(page.locator(".ytick text").all_text_contents()) == {"Before the law", "After the law"}


def test_an_audit_opens_with_its_verdict_and_counts_the_intervals_that_hold_zero(opened):
    run = sw.World(personas(12), Follower(), seed=1).deliberate(SCALE, rounds=1)
    audit = sw.audit(run, lambda each: (0.1, -0.2 if each.seed > 1 else 0.05, 0.4), mind=Follower(), vary=["seed"])
    with opened(audit.report("audit.html")) as page:
        assert main(page).startswith("Stable in sign only") and "2 of 3 intervals hold zero" in main(page)
    assert audit.measure(lambda each: (0.1, 0.05, 0.4)).verdict[0].startswith("Stable: ")
    assert audit.measure(lambda each: 1.5 - each.seed).verdict[0].startswith("Not stable")


def test_the_keyboard_reaches_every_figure_and_who_changed_and_passes_the_transcript(opened):
    run = sw.World(personas(24), Follower(0.9), seed=1).deliberate(SCALE, rounds=2)
    answers = run.answers(arm="debate").pivot(index="persona_id", columns="round", values="answer")
    changed = answers[answers[0] != answers[2]]
    with opened(run.report("report.html", scores=quick(run))) as page:
        listed = page.locator("#changed li").all_inner_texts()
        assert [re.sub(r" \(.*\)", "", each) for each in listed] == [
            f"Person {id}: from “{row[0]}” to “{row[2]}”" for id, row in changed.iterrows()
        ]
        assert page.locator(".figure").count() == page.locator(".figure + .numbers").count()
        page.locator(".numbers summary").first.press("Enter")
        last = quick(run).query("metric == 'changed' and arm == 'debate' and round == 2").iloc[0]
        assert f"{last.value:.1%} ({last.low:.1%} to {last.high:.1%})" in page.locator(".numbers").first.inner_text()
        page.focus("#follow")
        page.keyboard.press("Tab")
        page.keyboard.press("Tab")
        assert not page.evaluate("document.activeElement.closest('#remarks')")
        text = printed(page)
        assert squeezed(f"After round 2 of debate: {SCALE.text}") in text
        assert text.count("Isay") >= len(run.utterances().query("kind == 'speech'")) and "Ontaxinsilent,0of24" in text


@pytest.mark.model
def test_a_real_models_talk_is_grouped_by_conversation_and_found_by_party_name_and_answer(opened):
    def round(floor):
        floor.speak(floor.personas)
        floor.ask(floor.personas, sw.Question(id="give", text="Do you give a coin?", options=["Keep", "Give"]))

    mind = sw.Mind(model=SMALL_MODEL, max_tokens=12)
    world = sw.World(personas(4), mind, graph=sw.graphs.groups(2), seed=1)
    run = world.deliberate(SCALE, rounds=2, protocol=protocol(round), arms=["debate"])
    reply = run.interview(1, "Why so?").reply
    said = run.utterances(profiles=True)
    with opened(run.report("report.html", scores=run.evaluate(sw.Drift(speech=False)))) as page:
        titles = ["Group 1, in debate", "Group 2, in debate", "Interview with Person 1, after round 2 of debate"]
        assert page.locator("#remarks h3").all_inner_texts() == titles
        shown = [each.split("\n", 1)[1] for each in page.locator("#remarks .speech").all_inner_texts()]
        assert list(map(squeezed, shown)) == list(
            map(squeezed, said.sort_values(["group", "round"], kind="stable")["text"])
        )
        actions = [each.splitlines()[-1] for each in page.locator("#remarks .action").all_inner_texts()]
        assert sorted(actions) == sorted(run.actions()["answer"]) and len(actions) == 8
        assert squeezed(reply) in squeezed(page.inner_text("#remarks .interview"))
        stance = said["stance"].iloc[0]
        for typed, own in (
            ("left", said["party"] == "Left"),
            ("Person 2", said["persona_id"] == 2),
            (stance, said["stance"] == stance),
        ):
            page.fill("#search", typed)
            mentions = said["text"].str.contains(rf"\b{typed}", case=False)
            assert page.locator("#remarks .speech").count() == (own | mentions).sum() > 0


def test_a_rule_that_moves_little_repeats_no_label_on_its_axis(opened):
    rule = {"kind": "degroot", "own_weight": 2000}
    run = sw.World(personas(12), Follower(), seed=1).deliberate(SCALE, rounds=3, rule=rule)
    with opened(run.report("report.html", scores=run.evaluate(sw.Drift(speech=False)))) as page:
        for chart in page.locator(".figure.js-plotly-plot").all()[:2]:
            for axis in (".xtick", ".ytick"):
                ticks = pd.Series(chart.locator(axis).all_text_contents())
                assert ticks.is_unique and len(ticks) > 1


def test_a_sweep_with_a_stopped_run_gives_the_finished_runs_scores(opened, server):
    world = sw.World(personas(4), sw.Mind(**server.model), graph=sw.graphs.groups(2))
    with pytest.raises(sw.RunStopped):
        world.sweep(SCALE, {"seed": [1], "mind.budget.calls": [900, 800, 1], "mind.cache": [False]}, rounds=1)
    sweep = sw.load_sweep()
    scores = sweep.evaluate(sw.PeerEffect())
    assert set(scores["run_id"]) == {run.id for run in sweep.runs[:2]}
    with pytest.raises(sw.InputError, match="Go on with: simworld resume"):
        sw.PeerEffect()(sweep.runs[2])
    with opened(sweep.report("sweep.html", scores=scores)) as page:
        assert "not finished, so it has no scores" in page.inner_text(".notes")
