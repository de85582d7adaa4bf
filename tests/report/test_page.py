import html
import io
import json
import re

import pytest
from rich.console import Console

from bemps.cli.run import print_summary
from bemps_core.evaluation.comparison import compare
from bemps_core.report.page import render
from bemps_core.report.plots import GREY, plot_data, styles

MARKUP = "<b>x</b> &lt; %{y} </script>"


@pytest.fixture
def marked_up(results, line):
    curves = {MARKUP: [line + 0.1, line + 0.12], "random": [line, line + 0.01]}
    texts = {name: [MARKUP] for name in ("classes", "notes", "departures")}
    fields = {"variant": MARKUP, "settings": {MARKUP: MARKUP}, "all_labels": {"f1_weighted": 0.95}}
    return compare([results(curves, dataset=MARKUP, **texts, **fields)])


def summary(comparison):
    console = Console(file=io.StringIO(), width=80)
    print_summary(comparison, console)
    return console.file.getvalue()


def test_users_text_is_escaped(marked_up):
    page = render(marked_up, title=MARKUP)
    assert "<b>x" not in page
    assert page.count("</script>") == 3
    assert f"<li>{html.escape(MARKUP)}</li>" in page


@pytest.mark.parametrize(("sample", "name"), [({}, "all labels"), ({"sample": 50_000}, "50,000 random labels")])
def test_the_dashed_line_says_what_it_was_trained_on(results, line, sample, name):
    page = render(compare([results({"a": line}, all_labels={"f1_weighted": 0.9} | sample)]))
    assert f"</i>trained on {name}</span>" in page


@pytest.mark.parametrize("departures", [[], ["A smaller model."]])
def test_departures_are_listed_if_there_are_any(results, line, departures):
    page = render(compare([results({"a": line}, departures=departures)]))
    assert ("Where this run departs from the paper" in page) == bool(departures)


@pytest.mark.parametrize("points", [1, 3, 11])
@pytest.mark.parametrize("names", [["a"], ["a", "b"], ["a", "random"]])
@pytest.mark.parametrize("metric", ["accuracy", "auroc"])
def test_sparse_results_show_no_nan(results, line, points, names, metric):
    run = results(dict.fromkeys(names, line[:points]), metric=metric)
    run.curves["auroc"] = float("nan")
    comparison = compare([run])
    text, data = render(comparison).split("</script>")[0].split('id="data">')
    assert not re.search(r"\bnan\b", text + summary(comparison))
    assert json.loads(data, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("ends", "edges", "caption"),
    [
        ([0.7, 0.8], (0.7, 0.8), "Bands run from the lowest of 2 seeds to the highest."),
        ([0.7, 0.8, 0.9, 0.8, 0.8], (0.7122, 0.8878), "Bands are 95% t intervals of the mean of 5 seeds."),
        ([0.5, 1, 1, 1, 1], (0.6224, 1), "Bands are 95% t intervals of the mean of 5 seeds."),
    ],
)
def test_a_band_is_what_its_caption_says(results, ends, edges, caption):
    comparison = compare([results({"a": [[0.5, end] for end in ends]})])
    band = plot_data(comparison)["panels"][0]["curves"][0]["metrics"]["accuracy"]
    assert (band["low"][-1], band["high"][-1]) == pytest.approx(edges, abs=1e-4)
    assert caption in render(comparison)


def test_several_panels_show_the_average_that_the_verdict_rests_on(results, line):
    runs = [results({"a": [line + gap] * 5, "random": [line] * 5}, dataset=str(gap)) for gap in (0.02, 0.06)]
    [average] = plot_data(compare(runs))["averages"]
    assert (average["reference"], average["mean"]) == ("random", 0.04)


def test_the_summary_says_what_the_labels_bought(results, line):
    run = results({"a": [0.3, *line[1:] + 0.05], "random": line}, all_labels={"f1_weighted": 0.9})
    assert (
        "weighted F1 is 0.30 with 100 labels, 0.80 to 0.85 with 600, and 0.90 with labels for the whole pool of 2,000"
        in " ".join(summary(compare([run])).split())
    )


def test_every_series_looks_different(results, line):
    lines = styles(compare([results(dict.fromkeys(["random", *map(str, range(20))], line))]))
    assert len({tuple(style.values()) for style in lines.values()}) == 21
    assert lines["random"]["color"] == GREY


def test_summary_fits_and_keeps_markup_as_text(results, line):
    curves = {"[/red]:smile:\x1b[2J": [line + 0.1] * 5, "long" * 30: [line] * 5, "random": [line] * 5}
    text = summary(compare([results(curves, dataset="[bold]news")]))
    assert "[/red]:smile:" in text
    assert "[bold]news" in text
    assert "\x1b" not in text
    assert re.search(r"0\.900 ± 0\.000 +0\.650 +\+0\.100 ± 0\.004 +100 \(1\.20×\)", text)
    assert max(map(len, text.splitlines())) <= 80


def test_a_browser_draws_every_plot_and_keeps_markup_as_text(marked_up, tmp_path, browser):
    (path := tmp_path / "report.html").write_text(render(marked_up), "utf-8")
    page = browser.new_page()
    page.goto(path.as_uri())
    page.locator("[data-plot]").last.locator(".trace").first.wait_for(state="attached")
    dom = page.content()
    plots = dom.split("<body>")[1].split("<script")[0].split("data-plot=")[1:]
    assert len(plots) == 6
    assert all('class="trace ' in plot for plot in plots)
    assert "stroke-dasharray: 6px, 5px" in plots[0]
    assert f">{html.escape(MARKUP)}</text>" in plots[-1]
