"""The page, in real Chromium."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.dashboard.town import NOW, USERS, all_pages
from tests.service.hosting import Hosted, commuter, hourly
from tests.serving import Service, user_path

pytestmark = pytest.mark.browser

VIEWS = ("population", "gate", "users", "user?id=mover")
READ, TRAIL, WRITE = (f"{right}-0123456789abcdef" for right in ("read", "trail", "write"))
_INKED = """canvas => {
  const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
  return pixels.filter((blue, at) => at % 4 === 2 && blue > pixels[at - 2] + 80).length;
}"""


def tile(page, title):
    return page.locator(f'[data-tile="{title}"] .figure')


def panel(page, title):
    return page.get_by_role("region", name=title, exact=True)


def listed(page):
    return page.locator(".finder tbody th")


def blue_pixels(region):
    return region.locator("canvas").first.evaluate(_INKED)


def test_the_population_loads_and_each_task_has_its_own(page, town):
    page.goto(town.url)
    expect(tile(page, "Users")).to_have_text(str(USERS))
    expect(page.locator("#status")).to_have_text("Live")
    for label, task in (("Next place", "next_place"), ("Next cell", "next_cell")):
        page.get_by_role("radio", name=label).click()
        summary = town.get(f"/v1/population?task={task}").json()
        expect(tile(page, "Median Π_max")).to_have_text(
            re.compile(f"^{summary['distributions']['pi_max']['median']:.4f}"[:5])
        )
        hold = panel(page, "Gate").get_by_role("row", name="Hold")
        expect(hold.get_by_role("cell").first).to_have_text(str(summary["gates"]["hold"]))
    for title in ("Π_max", "Entropy", "Routine gap"):
        expect(panel(page, title).locator("canvas:visible")).to_have_count(2)
        assert blue_pixels(panel(page, title)) > 500


def test_no_data_yet_then_a_live_update_that_can_be_paused(page, service):
    for view, text in (
        ("gate", "No forecast has met"),
        ("users", "No users yet"),
        ("user?id=u", "No such user"),
    ):
        page.goto(f"{service.url}/#/{view}")
        expect(page.get_by_text(text).first).to_be_visible()
    page.get_by_role("link", name="Population").click()
    expect(page.get_by_role("heading", name="No users yet")).to_be_visible()
    suggested = re.search(r"--json '(.*)'", page.locator(".first-steps pre").inner_text())[1]
    service.send(f"{suggested}\n{{".encode())
    service.publish()
    expect(tile(page, "Users")).to_have_text("1")
    expect(page.get_by_role("heading", name="No users yet")).to_be_hidden()
    expect(panel(page, "Rejects by reason").get_by_role("row", name="malformed")).to_contain_text("1")

    page.get_by_role("button", name="Pause").click()
    expect(page.locator("#status")).to_have_text("Paused")
    service.send(commuter("second"))
    service.publish()
    page.wait_for_timeout(2500)
    assert tile(page, "Users").inner_text() == "1"
    page.get_by_role("button", name="Resume").click()
    expect(tile(page, "Users")).to_have_text("2")


def test_other_costs_show_what_another_threshold_would_do(page, town):
    page.goto(f"{town.url}/#/gate")
    actual, trial = (town.get(f"/v1/population/calibration{query}").json() for query in ("", "?miss_cost=50"))
    expect(tile(page, "Forecasts scored")).to_have_text(f"{actual['forecasts']:,}")
    expect(tile(page, "Gate’s cost")).to_have_text(f"{actual['gate']['cost']:.2f}")
    assert blue_pixels(panel(page, "Reliability")) > 500 < blue_pixels(panel(page, "Cost by threshold"))
    page.get_by_role("spinbutton", name="Cost of a miss").fill("50")
    expect(page.get_by_role("row", name="A gate at 80%")).to_contain_text(f"{trial['gate']['cost']:.2f}")
    page.get_by_role("slider", name="Cost of holding back").fill("5")
    expect(page.get_by_role("row", name="A gate at 90%")).to_be_visible()
    page.get_by_role("button", name="Use the service’s costs").click()
    expect(page.get_by_role("row", name="A gate at")).to_have_count(0)
    expect(page.get_by_role("spinbutton", name="Cost of a miss")).to_have_value("20")


def test_users_can_be_paged_ordered_and_searched(page, town):
    ranked = [each["user"] for each in all_pages(town)[0]]
    page.goto(f"{town.url}/#/users")
    for button, start in ((None, 0), ("Next", 25), ("Next", 50), ("Previous", 25)):
        if button:
            page.get_by_role("button", name=button, exact=True).click()
        expect(listed(page)).to_have_text(ranked[start : start + 25])
    listed(page).first.get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"User {ranked[25]}")
    page.go_back()
    expect(page.locator(".finder footer")).to_contain_text(f"26–50 of {USERS}")
    page.get_by_role("radio", name="Least predictable").click()
    expect(listed(page).first).to_have_text("wanderer")
    page.get_by_role("searchbox").fill("MUT")
    expect(listed(page)).to_have_text(["commuter"])
    page.get_by_role("searchbox").fill("nobody")
    expect(page.get_by_text("No user’s id holds “nobody”")).to_be_visible()
    page.get_by_role("searchbox").fill("")
    page.get_by_role("radio", name="Routine changed").click()
    expect(listed(page)).to_have_text(["mover"])


def test_a_user_has_places_measures_a_reason_and_a_decision(page, town):
    page.goto(f"{town.url}/#/user?id=mover")
    estimate = town.estimate("mover")["next_cell"]
    expect(tile(page, "Π_max")).to_have_text(f"{estimate['pi_max']:.3f}")
    expect(page.locator(".summary")).to_contain_text(re.compile(r"Easier to predict.*80% at new places"))
    firsts = page.locator(".visit.first").evaluate_all("visits => visits.map(visit => visit.title)")
    assert [title.split("\n")[0] for title in firsts] == ["home", "work", "flat", "shop"]
    widths = page.locator(".visit").evaluate_all(
        "visits => visits.map(visit => parseFloat(visit.style.width))"
    )
    assert sum(widths) / 100 == pytest.approx(12, abs=0.01)
    expect(panel(page, "Prediction and decision").get_by_role("rowheader").first).to_have_text(
        estimate["prediction"]
    )
    expect(panel(page, "Novelty and routine")).to_contain_text(f"Routine{estimate['routine_gap']:.2f} bits")
    for title in (
        "Π_max through the window",
        "Entropy through the window",
        "Stationarity",
        "Regularity",
        "Diversity",
    ):
        assert blue_pixels(panel(page, title)) > 100
    page.goto(f"{town.url}/#/user?id=newcomer&task=next_place")
    expect(page.locator(".summary")).to_contain_text("Too early to say")
    expect(page.locator(".decision")).to_contain_text("Warming up")
    expect(panel(page, "Stationarity").get_by_text("no meaning for this task")).to_be_visible()


def test_a_stale_estimate_holds_and_an_erased_user_leaves_the_open_page(page, service):
    service.send(commuter("u", end=NOW))
    assert service.estimate("u")["next_cell"]["gate"] == "act"
    page.goto(f"{service.url}/#/user?id=u")
    expect(panel(page, "Prediction and decision")).to_contain_text(re.compile("Hold.*expired"))
    service.request("DELETE", user_path("u"))
    expect(page.get_by_text("No such user")).to_be_visible()
    assert "home" not in page.content()


def test_ids_and_cells_made_of_markup_stay_text(page, service):
    user, cell = '<img src=x onerror="alert(1)">&a=b#/?%41', "</span><script>alert(2)</script>"
    service.send(hourly(user, [cell, "<b>bold</b>"] * 20))
    service.publish()
    page.goto(f"{service.url}/#/users?search={quote('<img')}")
    page.get_by_role("link", name=user).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"User {user}")
    for title in ("Prediction and decision", "Places by day and hour"):
        expect(panel(page, title)).to_contain_text(cell)
    assert page.locator("main :is(img, script)").count() == 0


def test_the_policy_stops_markup_even_if_a_script_tried(browser, town):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(town.url)
        with pytest.raises(Exception, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>text</b>'")


def test_signing_in_and_out_with_tokens(page, tmp_path):
    def sign_in(token):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")

    with Hosted(tmp_path, read_token=READ, trail_token=TRAIL, write_token=WRITE) as service:
        service.send(commuter("u"), token=WRITE)
        page.goto(f"{service.url}/#/user?id=u")
        for token, fault in (("not-a-tøken-✓", "not known"), (WRITE, "may not read")):
            sign_in(token)
            expect(page.locator("#refusal")).to_contain_text(fault)
        sign_in(READ)
        expect(page.get_by_text("Past places need the trail token")).to_be_visible()
        expect(tile(page, "Places")).to_have_text("2")
        page.get_by_role("button", name="Use another token").click()
        sign_in(TRAIL)
        expect(page.locator(".visit").first).to_be_visible()
        page.reload()
        expect(page.locator(".visit").first).to_be_visible()
        assert TRAIL not in page.url + page.content() + page.evaluate("JSON.stringify(localStorage)")
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        assert page.locator(".visit").count() == page.evaluate("sessionStorage.length") == 0


def test_losing_and_regaining_the_service(page, tmp_path):
    with Service(tmp_path, publish_every="200ms") as service:
        service.send(commuter("before"))
        page.goto(service.url)
        expect(tile(page, "Users")).to_have_text("1")
        service.kill()
        expect(page.locator("#alerts")).to_contain_text(
            re.compile("Lost the service.*figures below are from")
        )
        expect(page.locator("#status")).to_have_text("Offline")
        service.start().send(commuter("after"))
        expect(tile(page, "Users")).to_have_text("2")
        expect(page.locator("#alerts")).to_be_empty()
        expect(page.locator("#status")).to_have_text("Live")


def test_the_keyboard_reaches_a_user_and_reads_a_chart(page, town):
    def tab_to(target):
        for _ in range(40):
            if target.evaluate("element => element === document.activeElement"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reached {target}")

    page.goto(town.url)
    chart = page.get_by_role("application", name="Users by Π_max")
    expect(chart.locator("canvas")).to_be_visible()
    tab_to(chart)
    page.keyboard.press("End")
    expect(chart.locator(".tip")).to_contain_text(re.compile(r"to 1Users \d+"))
    page.keyboard.press("ArrowLeft")
    expect(chart.locator(".tip")).to_contain_text("to 0.9")
    tab_to(page.get_by_role("link", name="Users"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_role("radio", name="Most predictable"))
    page.keyboard.press("ArrowRight")
    expect(listed(page).first).to_have_text("wanderer")
    tab_to(page.get_by_role("link", name="wanderer"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="User wanderer")).to_be_focused()


def test_every_view_fits_a_phone(page, town):
    page.set_viewport_size({"width": 360, "height": 740})
    for view, title in zip(VIEWS, ("Population", "Is the gate right?", "Users", "User mover"), strict=True):
        page.goto(f"{town.url}/#/{view}")
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view


def test_the_theme_follows_the_system_until_one_is_chosen(page, town):
    body, dark, light = page.locator("body"), "rgb(14, 17, 22)", "rgb(244, 245, 248)"
    page.emulate_media(color_scheme="dark")
    page.goto(town.url)
    expect(body).to_have_css("background-color", dark)
    page.get_by_role("button", name="Light theme").click()
    page.reload()
    expect(body).to_have_css("background-color", light)
