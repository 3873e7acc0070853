"""The report as a person uses it: a copied folder, opened from disk in a real browser."""

import shutil

import pytest
from support.archive import Archive
from support.browser import chromium

from harnessforge.api.distill import distill
from harnessforge.api.report import report

pytestmark = pytest.mark.heavy

MARKUP = "\"'></pre><script>window.ran = 1</script><img src=x onerror='window.ran = 1'> 中文"
EPISODE = "episodes/cache/M1/run-1.html"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    archive = Archive(tmp_path_factory.mktemp("forge"), extra=f" {MARKUP}").fill("cache").plan("many", 12)
    for number in range(240):
        archive.episode(f"many/M{number % 12 + 1}/bulk-{number}", turns=1)
    distill(archive.forge.configured(distill={"grading_seconds": 0}))
    return shutil.move(report(archive.forge).parent, tmp_path_factory.mktemp("elsewhere") / "我的 report #1")


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, folder):
    """Any console message, script error or request outside the report's folder fails the test."""
    faults = []
    with browser.new_context(base_url=f"{folder.as_uri()}/", offline=True) as context:
        page = context.new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        # Leaving a page aborts the loading of its icon.
        page.on("requestfailed", lambda request: "ERR_ABORTED" in request.failure or faults.append(request.url))
        page.on("request", lambda request: request.url.startswith(folder.as_uri()) or faults.append(request.url))
        yield page
    assert not faults


def follow(link):
    with link.page.expect_navigation():
        link.click()


def shown(page):
    return page.locator("[data-item]:visible").evaluate_all("items => items.map(item => item.id)")


def turns(*numbers):
    return [f"turn-{number}" for number in numbers]


def marked(page):
    """The turn that the address names, if it starts in view below the toolbar."""
    target = page.locator(":target")
    assert 0 < target.bounding_box()["y"] < page.viewport_size["height"]
    return target.get_attribute("id")


def test_click_from_the_overview_to_a_turn_then_to_its_fork_and_back(page):
    page.goto("index.html")
    follow(page.locator(".chain", has_text="example/cache").locator(".tile", has_text="M1"))
    page.locator("#timeline a[href='#turn-8']").click()
    assert marked(page) == "turn-8"
    assert "Look at how entries are removed" in page.locator("#turn-8").inner_text()
    follow(page.get_by_role("link", name="run-1.t8unhinted"))
    assert page.url.endswith("/run-1.t8unhinted.html#turn-8")
    follow(page.get_by_role("link", name="cache/M1/run-1", exact=True))
    assert page.url.endswith(f"/{EPISODE}#turn-8")
    assert marked(page) == "turn-8"


def test_filters_and_search_combine_and_survive_a_reload(page):
    page.goto(EPISODE)
    page.get_by_label("All actions").select_option("Edit")
    assert shown(page) == turns(3, 5, 7, 9, 11)
    page.get_by_label("Search turns").fill("POP(5)")
    assert shown(page) == turns(5, 7)
    page.reload()
    assert shown(page) == turns(5, 7)
    assert page.locator("output").inner_text() == "2 of 14"
    page.get_by_label("All turns").select_option("Got help")
    assert page.get_by_text("Nothing matches.").is_visible()


def test_search_finds_chinese_and_opens_the_fold_that_hides_a_match(page):
    page.goto(EPISODE)
    page.keyboard.press("/")
    page.keyboard.insert_text("核心模块")
    assert shown(page) == turns(2)
    folded = page.locator("#turn-2 .fold pre")
    assert not folded.is_visible()
    page.get_by_label("Search turns").fill("helper_20(")
    assert folded.is_visible()
    assert page.evaluate("[...CSS.highlights.get('found')].map(String)") == ["helper_20("]


def test_keys_step_through_turns_and_key_moments_but_not_while_typing(page):
    page.goto(EPISODE)
    for key, turn in zip("jjjknnnp", (1, 2, 3, 2, 8, 9, 14, 9), strict=True):
        page.keyboard.press(key)
        assert [marked(page)] == turns(turn)
    page.keyboard.press("e")
    assert page.locator("[data-item] details:not([open])").count() == 0
    page.keyboard.type("/jk")
    assert page.get_by_label("Search turns").input_value() == "jk"


def test_a_link_to_a_turn_that_a_filter_hides_clears_the_filter(page):
    page.goto(f"{EPISODE}?action=edit_file#turn-10")
    assert marked(page) == "turn-10"
    assert len(shown(page)) == 14


def test_the_list_of_episodes_filters_all_rows_and_not_only_those_in_view(page):
    page.goto("episodes.html")
    assert len(shown(page)) == 200
    page.get_by_label("All outcomes").select_option("Stuck")
    assert len(shown(page)) == 3
    page.get_by_label("Any kind").select_option("Forks")
    follow(page.get_by_role("link", name="cache/M1/run-1.t8unhinted"))
    page.go_back()
    assert len(shown(page)) == 1
    page.goto("episodes.html")
    page.get_by_role("button", name="Show more").click()
    assert len(shown(page)) == 248


def test_a_pair_shows_chosen_beside_rejected_and_a_plan_its_hints(page):
    page.goto("pairs.html")
    follow(page.locator("[data-item] a").first)
    chosen, rejected = (page.locator(side).bounding_box() for side in ("#chosen", "#rejected"))
    assert chosen["y"] == rejected["y"]
    assert chosen["x"] + chosen["width"] <= rejected["x"]
    follow(page.get_by_role("link", name="Plans"))
    follow(page.get_by_role("link", name="cache"))
    page.locator("#M2").get_by_text("L1 · direction").click()
    assert f"Entries outlive their time. {MARKUP}" in page.locator("#M2").inner_text()
    follow(page.locator("#M5").get_by_role("link", name="Episodes"))
    assert shown(page) == []
    page.goto("episodes.html?milestone=M99")
    assert shown(page) == []


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_every_kind_of_page_fits_its_window_and_keeps_markup_as_text(page, folder, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    pair = f"pairs/{next(folder.glob('pairs/*.html')).name}"
    for name in ("index.html", "episodes.html", "plans.html", "plans/cache.html", "pairs.html", pair, EPISODE):
        page.goto(name)
        assert page.evaluate("window.ran") is None
        assert page.evaluate("[document.images.length, document.scripts.length]") == [1, 1]
        assert name == "pairs.html" or MARKUP in page.locator("main").inner_text(), name
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        red = int(page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"))
        assert (red < 128) == (scheme == "dark")


def test_the_policy_stops_a_script_even_if_one_got_into_a_page(browser, folder):
    bent = folder / "bent.html"
    bent.write_text((folder / "index.html").read_text().replace("<main>", "<main><script>window.ran = 1</script>"))
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(bent.as_uri())
        assert page.evaluate("window.ran") is None
