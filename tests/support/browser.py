"""Headless Chromium, with host resolution disabled for everything but 127.0.0.1."""

import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.ui import WebDriverWait

CHROMIUM_ARGUMENTS = (
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1320,1000",
)


def start_chromium():
    options = webdriver.ChromeOptions()
    for argument in CHROMIUM_ARGUMENTS:
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, Service(shutil.which("chromedriver") or "chromedriver"))


def wait_until(browser, condition):
    return WebDriverWait(browser, 30, 0.05).until(lambda _: condition())


def wait_for_text(browser, selector, text):
    """Wait until the first element that matches `selector` displays `text`."""
    script = "const node = document.querySelector(arguments[0]); return node?.checkVisibility() ? node.innerText : ''"
    wait_until(browser, lambda: text in browser.execute_script(script, selector))
