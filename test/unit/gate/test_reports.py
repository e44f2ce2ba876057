"""The gate's reports keep users' text as text. The page is tested in Chromium, where there is one."""

import shutil
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

MARKUP = "<script>document.title='ran'</script> ]]> & `` ``` | *x* [a](b) é"


@pytest.fixture
def report(project):
    test, function = project.test, project.function
    steady = [test("known.ll", "FAIL", output="old news"), test("steady.ll")]
    project.accept(
        *steady,
        test(MARKUP),
        test("gone.ll"),
        test("mended.ll", "FAIL"),
        test("grows.ll", "PASS", function(vgprs=10, code_size=400)),
    )
    check = {"line": 7, "text": f"; CHECK: {MARKUP}", "message": "expected string not found in input"}
    wrong = function(verdict="mismatch", witness=f"lane 3\n```\n{MARKUP}")
    results = project.results(
        *steady,
        test(MARKUP, "FAIL", wrong, failed_check=check, output=f"\x00\x1b\udcff{MARKUP}"),
        test("mended.ll"),
        test("grows.ll", "PASS", function(vgprs=20, code_size=200)),
    )

    def write(form):
        path = project.folder / f"report.{form}"
        assert project.gate(results, f"--{form}", path)[0] == 1
        return path

    return write


def test_junit(report):
    suite = ElementTree.parse(report("junit")).find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "skipped")] == ["6", "3", "1"]
    assert [case.get("name") for case in suite.findall("*[failure]")] == [MARKUP, "gone.ll", "grows.ll"]
    assert rf"\x00\x1b\udcff{MARKUP}" in suite.find("*/failure").text


def test_markdown(report):
    blocks = MarkdownIt().parse(report("markdown").read_text())
    tokens = [token for block in blocks for token in block.children or [block]]
    assert {token.type for token in tokens if "script" in token.content} == {"code_inline", "fence"}
    assert f"lane 3\n```\n{MARKUP}\n" in [token.content for token in tokens]
    assert "Fixed" in [token.content for token in tokens]


def test_markdown_fits_in_a_comment(project):
    project.accept(project.test("a.ll"))
    path = project.folder / "report.md"
    project.gate(project.results(*(project.test(f"{n}.ll", "FAIL") for n in range(5000))), "--markdown", path)
    assert len(path.read_text()) < 65536
    assert "more findings" in path.read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_page_in_a_browser(report):
    playwright = pytest.importorskip("playwright.sync_api")
    address = report("html").as_uri()
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), timeout=120_000).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)

        def shown():
            return page.locator("tbody:visible > tr:first-child > td:first-child").all_inner_texts()

        assert page.title() == "wavecheck: Gate failed"
        assert len(shown()) == 6
        assert page.inner_text(".check") == f"; CHECK: {MARKUP}"
        assert page.inner_text(".witness").startswith("lane 3")
        assert page.locator(".check").bounding_box()["x"] < page.locator(".output").first.bounding_box()["x"]
        growth, saving = (page.locator(f"rect.{name}").bounding_box() for name in ("bad", "good"))
        assert growth["width"] == pytest.approx(2 * saving["width"], rel=0.02)
        page.fill("#search", "VANISHED")
        assert shown() == ["s :: gone.ll"]
        page.fill("#search", "")
        page.select_option("#group", "known")
        assert shown() == ["s :: known.ll"]
        assert (requests, errors) == ([address], [])
