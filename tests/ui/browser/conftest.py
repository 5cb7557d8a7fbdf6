import os
import shutil

import pytest
from browsers import ChromiumTab, FirefoxTab


@pytest.fixture(scope="module")
def firefox(envs):
    from selenium import webdriver

    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("no Firefox on the PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = os.path.realpath(program)
    options.add_argument("--headless")
    service = webdriver.FirefoxService(str(envs / "firefox/bin/geckodriver"))
    with webdriver.Firefox(options, service) as driver:
        driver.set_window_size(1400, 1400)
        yield driver


@pytest.fixture
def chromium(browser):
    tab = ChromiumTab(browser)
    yield tab
    assert tab.errors == []
    tab.page.close()


@pytest.fixture(params=["chromium", "firefox"])
def tab(request):
    found = request.getfixturevalue(request.param)
    return found if request.param == "chromium" else FirefoxTab(found)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    def save(shown):
        return shown.save_html(tmp_path_factory.mktemp("report") / "r.html").as_uri()

    return save
