"""The few things that tests do in a browser, for Chromium and for Firefox alike."""

import time

PATIENCE_S = 60
TIMELINE, DETAILS = ".ov-timeline canvas", ".ov-details"
GUTTER_PX = 104
_FIND = """[...document.querySelectorAll(selector)]
    .filter((one) => one.checkVisibility() && one.textContent.includes(text))"""


class Tab:
    def texts(self, selector):
        return self.run(f"return {_FIND}.map((one) => one.textContent)", selector=selector, text="")

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline, f"Gave up on:\n{self.texts('body')[0][:3000]}"
            time.sleep(0.05)
        return result

    def until_text(self, selector, text):
        self.until(lambda: any(text in found for found in self.texts(selector)))

    def box(self, selector, text=""):
        """The first match, scrolled into view: its left, top, width and height."""
        code = f"""const [found] = {_FIND}; if (!found) return null;
            found.scrollIntoView({{block: "nearest", inline: "nearest"}});
            const {{x, y, width, height}} = found.getBoundingClientRect();
            return [x, y, width, height]"""
        return self.until(lambda: self.run(code, selector=selector, text=text))

    def next_frame(self):
        self.run("return new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def click(self, selector, text=""):
        self.box(selector, text)
        for _ in range(2):  # the page measures itself in one frame, and draws in the next
            self.next_frame()
        left, top, width, height = self.box(selector, text)
        self.drag((left + min(width / 2, 40), top + height / 2))

    def window_us(self):
        """What the timeline shows, once it has drawn."""
        self.next_frame()
        code = "return document.querySelector('canvas[data-window]')?.dataset.window"
        return tuple(map(int, self.until(lambda: self.run(code)).split()))

    def column(self, title):
        """The cells under a title in the first table, as far as they are drawn."""
        position = self.until(lambda: self.texts(".ov-head > div")).index(title)
        return self.texts(f".ov-table:first-of-type .ov-body .ov-row > :nth-child({position + 1})")


class ChromiumTab(Tab):
    def __init__(self, browser, width=1400, height=1400, **settings):
        self.page = browser.new_page(viewport={"width": width, "height": height}, **settings)
        self.page.set_default_timeout(PATIENCE_S * 1000)
        self.errors, self.requests = [], []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        self.page.on("request", lambda request: self.requests.append(request.url))

    def open(self, url):
        self.page.goto("about:blank")
        self.page.goto(url)

    def run(self, code, /, **values):
        return self.page.evaluate(f"({{{', '.join(values)}}}) => {{ {code} }}", values)

    def drag(self, start, end=None, holding_shift=False):
        if holding_shift:
            self.page.keyboard.down("Shift")
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*(end or start), steps=3)
        self.page.mouse.up()
        self.page.keyboard.up("Shift")

    def wheel(self, at, pixels):
        self.page.mouse.move(*at)
        self.page.mouse.wheel(0, pixels)

    def type(self, text):
        self.page.keyboard.type(text)


class FirefoxTab(Tab):
    def __init__(self, driver):
        from selenium.webdriver import ActionChains

        self._driver = driver
        self._actions = lambda: ActionChains(driver, duration=0)

    def open(self, url):
        self._driver.get("about:blank")
        self._driver.get(url)

    def run(self, code, /, **values):
        unpacking = f"const {{{', '.join(values)}}} = arguments[0];"
        return self._driver.execute_script(f"{unpacking} {code}", values)

    def drag(self, start, end=None, holding_shift=False):
        from selenium.webdriver import Keys

        if holding_shift:
            self._actions().key_down(Keys.SHIFT).perform()
        actions = self._actions()
        pointer = actions.w3c_actions.pointer_action
        pointer.move_to_location(*start).pointer_down()
        pointer.move_to_location(*(end or start)).pointer_up()
        actions.perform()
        self._actions().key_up(Keys.SHIFT).perform()

    def wheel(self, at, pixels):
        from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

        origin = ScrollOrigin.from_viewport(*map(int, at))
        self._actions().scroll_from_origin(origin, 0, pixels).perform()

    def type(self, text):
        from selenium.webdriver import Keys

        self._actions().send_keys(text.replace("\n", Keys.ENTER)).perform()


def run_window(profile, run):
    start_us, length_us = profile.runs().select("start_us", "dur_us").row(run)
    return start_us, start_us + length_us


def on_lowest_track(tab, share, gutter_px=GUTTER_PX):
    left, top, width, height = tab.box(TIMELINE)
    return left + gutter_px + share * (width - gutter_px), top + height - 15
