"""Every kind of report, opened in Chromium."""

import shutil

import pytest
from helpers import PETS, SCALE, Fixed, Follower, personas

import simworld as sw

pytestmark = pytest.mark.browser

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><b>bold</b>"


def quick(run):
    return run.evaluate(sw.Drift(speech=False), sw.PeerEffect())


def test_a_survey_opens_with_plain_sentences_and_shows_groups_beside_real_ones(toy, opened):
    past, fresh = toy.split(0.5, seed=1)
    run = sw.World(fresh.people, sw.Mind(fit=past), seed=7).survey(toy.questions, compare_with=fresh)
    with opened(run.report("report.html")) as page:
        first, text = page.locator(".finding").first.inner_text(), page.inner_text("body")
        miss = run.evaluate().query("metric == 'tv' and question == 'all' and by == ''")["value"].item()
        assert first.startswith(f"Of 100 simulated people, about {100 * miss:.0f} would have to answer differently")
        assert "Basis: held-out" in first
        assert all(each in text for each in ("By party", "with seed 7", f"simworld rerun {run.id}"))
    simulated, real = run.figures()["tax by party"].data
    left = fresh.people.where(party="Left")
    assert real.x[0] == pytest.approx(left.weights @ (left.recorded["tax"] == 0) / left.weights.sum())
    assert simulated.x[0] == pytest.approx(run.shares("party")["share"][0])


def test_the_slider_the_search_and_following_one_persona(opened):
    run = sw.World(personas(12), Follower(0.9), seed=1).deliberate(SCALE, rounds=2)
    with opened(run.report("report.html", scores=quick(run))) as page:
        legends = []
        for round in (0, 2):
            page.locator("#round").fill(str(round))
            counts = run.answers(arm="debate", round=round)["answer"].value_counts()
            legends.append(set(page.locator("#graph .legendtext").all_text_contents()))
            assert {f"{answer} ({count})" for answer, count in counts.items()} <= legends[-1]
        assert legends[0] != legends[1]
        page.select_option("#graph-arm", label="silent")
        assert set(page.locator("#graph .legendtext").all_text_contents()) == legends[0]

        said = run.utterances(arm="debate")
        assert page.locator("#remarks .remark").count() == len(said)
        page.fill("#search", "DISAGREE say")
        assert 0 < page.locator("#remarks .remark").count() == (said["stance"] == "Disagree").sum() < len(said)
        page.fill("#search", "")
        page.get_by_role("button", name="Person 3", exact=True).first.click()
        assert page.locator("#remarks .remark").count() == len(run.heard(arm="debate", listener=3))
        assert page.locator("#remarks .own").count() == 2
        last = run.answers(arm="debate", round=2, persona=3)["answer"].item()
        assert page.locator(".answered").inner_text().split(", ")[-2].removeprefix("On tax: ").startswith(last)
        assert page.locator("ol li").count() == 3


def test_markup_from_users_and_models_shows_as_text(opened):
    class Says(Fixed):
        def text(self, batch):
            return [MARKUP] * len(batch)

    questions = [SCALE.changed(text=MARKUP, options=["<b>bold</b>", "y", MARKUP]), sw.Question(id="<b>", text="Why?")]
    world = sw.World([{"name": MARKUP}, {"name": "<b>bold</b>"}], Says())
    run = world.deliberate(questions, rounds=1, name=MARKUP, arms={"debate": {}, "<b>arm</b>": {"order": 1}})
    with opened(run.report("report.html", scores=run.evaluate(sw.Drift(speech=False)), by="name")) as page:
        assert page.title() == MARKUP
        assert page.locator("#remarks .remark").first.inner_text().count(MARKUP) >= 1
        assert "<b>bold</b>" in page.locator("svg text").all_text_contents()
        headings = page.locator("svg tspan[style*=bold]", has_text="bold").all_text_contents()
        assert headings == ["<b>bold</b>", "'\"><b>bold</b>"]  # the chart's own bold, around the tags as text
    with opened(sw.compare(run, world.survey(questions)).report("both.html")) as page:
        assert MARKUP in page.inner_text("body")


def test_a_sweep_an_audit_and_a_comparison(opened, cli, tmp_path):
    world = sw.World(personas(18), Follower(), seed=1)
    sweep = world.sweep(SCALE, {"graph.size": [3, 6]}, rounds=1, arms=["debate", "monologue"], name="sizes")
    assert cli("report", "sizes", "-o", "sweep.html").status == 0
    with opened(tmp_path / "sweep.html") as page:
        assert page.locator(".finding").first.inner_text().count("where graph.size is") == 1
    audit = sw.audit(sweep.runs[0], mind=world.mind, vary=["seed"])
    with opened(audit.report("audit.html")) as page:
        assert "Stable" in page.inner_text("body")
        assert len(audit.figures()["peer_pull"].data[0].x) == 3
    result = cli("compare", "sizes-1", "sizes-2", "-o", "both.html", "--json")
    assert list(result.json["runs"].values()) == [{"graph.size": 3}, {"graph.size": 6}]
    assert "graph.size" in cli("compare", "sizes-1", "sizes-2").out
    assert cli("compare", "sizes-1", "sizes-1").status == 2
    with opened(tmp_path / "both.html") as page:
        assert "sizes-2 (graph.size 6)" in page.locator("svg text").all_text_contents()


def test_a_backtest_and_a_panel(opened, toy, server):
    with opened(sw.backtest(toy).report("backtest.html")) as page:
        assert "a blind guess misses by" in page.locator(".finding").first.inner_text()
    pool = sw.World(personas(6), sw.Mind(**server.model), language="de").pool(
        prompts=["Warum?", "Wie?"], embedder="sentence-transformers/all-MiniLM-L6-v2"
    )
    with opened(pool.ask("Was?", k=2, quote=True).report("panel.html")) as page:
        assert (page.inner_text("h1"), page.locator(".remark").count()) == ("Was?", 2)


def test_a_stopped_run_with_failures_shows_them_and_its_cost(opened, server):
    server.fault = lambda body: "age: 21" in str(body) and (400, "filtered", {})
    mind = sw.Mind(**server.model, budget={"calls": 10}, prices={"input": 1000, "output": 1000})
    with pytest.raises(sw.RunStopped):
        sw.World(personas(4), mind).survey([SCALE, PETS])
    with opened(sw.load_run().report("report.html")) as page:
        assert all(each in page.inner_text("body") for each in ("not finished", "filtered", "money", "--retry-failed"))


def test_a_large_run_says_what_it_sampled(opened):
    people = sw.Population.from_margins({"party": {"Left": 0.5, "Right": 0.5}}, 3000)
    run = sw.World(people, Fixed(), graph=sw.graphs.small_world()).deliberate(SCALE, rounds=1, rule="degroot")
    path = run.report("report.html", scores=quick(run))
    with opened(path) as page:
        assert "300 of the 3,000 personas" in page.inner_text("body")
        page.locator("#round").fill("0")
        assert page.locator("#graph .scatterlayer .point").count() == 300


def test_figures_save_for_papers():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    figures = sw.World(personas(4), Fixed()).survey(SCALE.changed(id="a/b", options=["$1 to $2", "More"])).figures()
    ((svg,), (pdf,)) = figures.save("paper", "svg"), figures.save("paper")
    assert (svg.name, "$1 to $2" in svg.read_text("utf-8"), pdf.read_bytes()[:4]) == ("a-b.svg", True, b"%PDF")
