"""The queue, a call, the random sample and the overview, in a real browser."""

import math
import re

import pytest
from playwright.sync_api import expect

from ringtrue.engine.rule import Rule
from ringtrue.wire.event import Reason
from ringtrue_actors.store.verdicts import STALE
from ringtrue_services.history.records import Finding, unix_ms
from tests.support.browser import label, listed, opened, visit
from tests.support.data import needs
from tests.support.history import DAY_MS, event, ids

pytestmark = needs("chromium")


def flagged(*names, **fields):
    """The first is the newest."""
    now = unix_ms()
    return [event(name, "spoof", at=now - n, **fields) for n, name in enumerate(names)]


def findings(history, *names):
    return [(call.label, call.note) for call in map(history.call, names)]


def test_the_console_knows_what_the_engine_does(start, open_console):
    page = open_console(start())
    words = page.evaluate("import('./console/words.js').then(({ REASONS }) => REASONS)")
    assert set(words) == {*Reason, STALE, "undecided"}
    assert all(name and sentence.endswith(".") for name, sentence in words.values())
    for prior in (0.01, 0.5, 0.8):
        rule = Rule(theta=0.9, theta_spoof=0.97, theta_bonafide=0.92, prior=prior)
        drawn = page.evaluate(
            "rule => import('./console/trial-card.js').then(m => m.thresholdsOf(rule))", vars(rule)
        )
        assert math.isclose(drawn["spoof"], rule.p_spoof(rule.spoof_threshold))
        assert math.isclose(drawn["bonafide"], rule.p_spoof(rule.bonafide_threshold))


def test_one_key_labels_and_moves_on_and_another_takes_it_back(start, history, open_console):
    history.save([*flagged("a", "b", "c"), event("cleared")])
    page = open_console(start())
    expect(listed(page)).to_have_text(["a", "b", "c"])
    page.keyboard.press("j")
    expect(opened(page)).to_have_text("a")
    page.keyboard.press("n")
    page.keyboard.type("she hums")  # each of these letters is a shortcut elsewhere
    page.keyboard.press("Escape")
    label(page, "a", "h")
    label(page, "b", "s")
    expect(opened(page)).to_have_text("c")
    assert findings(history, *"abc") == [("bonafide", "she hums"), ("spoof", None), (None, None)]

    page.keyboard.press("z")
    expect(opened(page)).to_have_text("b")
    assert findings(history, "b") == [(None, None)]
    label(page, "b", "u")
    label(page, "c", "s")
    expect(opened(page)).to_have_count(0)
    expect(page.locator(".calls .label")).to_contain_text(["Human", "Unsure", "Synthetic"])
    page.reload()
    expect(page.get_by_text("Nothing to review")).to_be_visible()


@pytest.mark.long
def test_no_label_is_given_by_accident_or_lost_in_silence(start, history, open_console):
    history.save(flagged("a", "b", "c"))
    page = open_console(start())
    listed(page).first.click()
    expect(page.get_by_role("button", name="Unsure")).to_be_enabled()
    page.keyboard.down("s")
    expect(opened(page)).to_have_text("b")
    expect(page.get_by_role("button", name="Unsure")).to_be_enabled()
    page.keyboard.down("s")  # as when the key is still held
    page.keyboard.up("s")
    page.keyboard.press("Control+h")

    history.label("a", Finding(label="bonafide"), "colleague")
    page.keyboard.press("z")
    expect(page.locator("#toast")).to_contain_text("Not undone. colleague has labelled")

    page.get_by_label("Note", exact=True).fill("worth keeping")
    page.route("**/label", lambda route: route.abort())
    page.get_by_role("button", name="Human").click()
    expect(page.locator("#toast")).to_contain_text("Not saved. The gateway does not answer.")
    assert findings(history, *"abc") == [("bonafide", None), (None, None), (None, None)]
    page.unroute("**/label")
    page.keyboard.press("j")
    expect(opened(page)).to_have_text("c")
    page.keyboard.press("k")
    page.get_by_role("button", name="Save note").click()
    expect(page.locator(".findings")).to_contain_text("worth keeping")
    assert findings(history, "b") == [(None, "worth keeping")]

    page.route("**/v1/**", lambda route: route.abort())
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")
    page.unroute("**/v1/**")
    expect(page.locator("#trouble")).to_be_empty()


@pytest.mark.long
def test_keys_that_are_pressed_while_a_label_is_being_saved(start, history, open_console):
    history.save(flagged("a", "b"))
    page, held = open_console(start()), []
    listed(page).first.click()

    def label_slowly(key):
        page.route("**/label", lambda route: held.append(route), times=1)
        with page.expect_request("**/label"):
            label(page, "a", key)

    label_slowly("s")
    history.label("a", Finding(label="unsure", note="a colleague's"), "colleague")
    page.keyboard.press("z")
    held.pop().continue_()
    expect(page.locator("#toast")).to_contain_text("Undone: a")
    assert findings(history, "a") == [("unsure", "a colleague's")]

    label_slowly("h")
    page.keyboard.press("n")
    held.pop().continue_()
    expect(page.locator(".findings li").first).to_contain_text("Human")
    page.get_by_label("Note", exact=True).clear()
    page.keyboard.type("sounds shy")
    expect(opened(page)).to_have_text("a")
    expect(page.get_by_label("Note", exact=True)).to_have_value("sounds shy")
    assert findings(history, "b") == [(None, None)]


@pytest.mark.long
def test_the_queue_pages_filters_and_takes_in_live_calls(start, history, open_console):
    names = [f"call-{n:03}" for n in range(120)]
    old = event("old", "deferred", at=unix_ms() - 3 * DAY_MS, reason="too_short")
    history.save([*flagged(*names), old, event("human", meta={"to": {"queue": "loans"}})])
    page = open_console(start())
    expect(listed(page)).to_have_text(names[:50])
    page.get_by_role("button", name="Show older calls").click()
    expect(listed(page)).to_have_text(names[:100])

    page.locator(".calls a").nth(99).focus()
    history.save([event("live", "spoof", "decision")])
    expect(listed(page)).to_have_text(["live", *names[:100]])
    expect(page.locator(".calls a").first).to_contain_text("Live")
    page.keyboard.press("Enter")
    label(page, names[99], "s")
    expect(opened(page)).to_have_text(names[100])

    page.keyboard.press("/")
    page.keyboard.type("LOANS")
    page.get_by_role("link", name="Search all calls").click()
    expect(listed(page)).to_have_text(["human"])
    listed(page).click()
    page.locator(".facts").get_by_role("link", name="loans").click()
    expect(page.get_by_label("Detail", exact=True)).to_have_value("to.queue=loans")
    expect(listed(page)).to_have_text(["human"])

    page.get_by_role("link", name="All", exact=True).click()
    expect(page.get_by_label("Detail", exact=True)).to_have_value("")
    page.get_by_label("Reason").select_option("too_short")
    expect(listed(page)).to_have_text(["old"])
    page.locator("[name=from]").fill(page.evaluate("new Date().toLocaleDateString('sv')"))
    expect(page.get_by_text("No calls match")).to_be_visible()
    page.go_back()
    expect(listed(page)).to_have_text(["old"])


@pytest.mark.long
def test_a_call_opens_at_its_address_with_its_evidence(start, history, open_console):
    newer = event("newer", "deferred", reason="from_a_later_version", p_spoof=None)
    history.save([event("a/b", "spoof", scores=[1, 2, 3], clip=bytes(64_000), audio_seconds=9)])
    history.save([newer])
    url = start()
    page = open_console(url)
    page.goto(f"{url}/#/calls/a%2Fb")
    expect(page.locator(".verdict")).to_contain_text(re.compile("Synthetic voice.*99.0%"))
    drawn = page.get_by_role("img", name="thresholds are 90.0% for synthetic and 10.0% for human")
    expect(drawn.locator("circle")).to_have_count(3)
    expect(page.locator("audio")).to_have_js_property("duration", 2)
    page.keyboard.press("p")
    expect(page.locator("audio")).to_have_js_property("currentTime", 2)
    recorder = page.get_by_role("link", name="Open in the recorder")
    expect(recorder).to_have_attribute("href", "https://tapes.example/a%2Fb")

    page.goto(f"{url}/#/calls/newer")
    expect(page.locator(".verdict")).to_contain_text('gave the reason "from_a_later_version"')
    page.goto(f"{url}/#/calls/100%")
    expect(page.get_by_text("The history has no such call")).to_be_visible()


@pytest.mark.long
def test_a_sample_is_drawn_and_reviewed_and_the_overview_counts_it(start, history, open_console):
    history.save([event(f"human-{n}") for n in range(6)])
    page = open_console(start())
    visit(page, "Random sample")
    page.get_by_label("Number of calls").fill("2")
    page.get_by_role("button", name="Draw").click()
    expect(listed(page)).to_have_count(2)
    first, second = ids(history, sampled=True)
    listed(page).first.click()
    label(page, first, "h")
    label(page, second, "s")
    expect(page.locator(".samples")).to_contain_text("2 of 2 labelled")

    history.save([*flagged("agreed"), event("short", "deferred", reason="too_short")])
    history.label("agreed", Finding(label="spoof"), "colleague")
    visit(page, "Overview")
    expect(page.locator(".trend strong")).to_have_text(["8", "1", "1"])
    expect(page.locator(".meter")).to_contain_text(
        ["66.7%2 of 3 verdicts", "50.0%1 of 2 verdicts", "Too little speech1"]
    )
    page.get_by_role("link", name="Too little speech").click()
    expect(listed(page)).to_have_text(["short"])


def test_the_charts_legend_is_legible_on_a_phone_in_a_wide_font(start, history, open_console):
    history.save(flagged("a", scores=[1]))
    page = open_console(start(), viewport={"width": 360, "height": 640})
    listed(page).click()
    chart = page.locator("probability-chart")
    chart.evaluate("chart => chart.style.fontFamily = 'DejaVu Sans'")
    spoof, human = (chart.get_by_text(words).bounding_box() for words in ("Synthetic", "Human"))
    frame = chart.bounding_box()
    assert spoof["x"] + spoof["width"] < human["x"]
    assert human["x"] + human["width"] <= frame["x"] + frame["width"]


@pytest.mark.long
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_view_fits_a_phone_and_names_its_controls(start, history, open_console, scheme):
    history.save(flagged("x" * 256, scores=[1], clip=bytes(320), meta={"k" * 99: "v" * 299}))
    url = start()
    page = open_console(url, viewport={"width": 320, "height": 640}, color_scheme=scheme)
    overflowing = """() => [...document.querySelectorAll("html, main, .side, .body")]
        .filter((each) => each.scrollWidth > each.clientWidth).length"""
    views = {
        "calls?verdict=spoof&reason=confident": ".calls a",
        f"calls/{'x' * 256}": "probability-chart svg",
        "sample": ".notice",
        "overview": ".bars",
        "try": ".drop",
    }
    for address, part in views.items():
        page.goto(f"{url}/#/{address}")
        expect(page.locator(part).first).to_be_visible()
        assert page.evaluate(overflowing) == 0, address
        unnamed = r"- '?(?:button|link|textbox|searchbox|combobox|spinbutton|img)(?! \")"
        assert not re.findall(unnamed, page.locator("body").aria_snapshot()), address
    red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (int(red) > 128) == (scheme == "light")
