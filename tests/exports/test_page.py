"""The HTML page, in a real browser."""

import os
import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from sonoform.audio import stream_array
from sonoform.exports.export import Export
from sonoform.exports.page import write_page
from sonoform.results import Caption, Event, Section, SongForm

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
MARKUP = '"><img src=x onerror=document.title=1>{{7*7}}'
LABELS = {(0, 4): "intro", (4, 4.5): "chorus", (4.5, 60): f"</script>{MARKUP}"}
FORM = SongForm(
    f"{MARKUP}.wav", 60, tuple(Section(*times, label, "A", 0.5) for times, label in LABELS.items())
)

pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs chromium and chromedriver on PATH")


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    flags = (
        "headless mute-audio disable-gpu disable-quic disable-background-networking disable-component-update"
    )
    for flag in flags.split() + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


def visit(browser, folder, result):
    sound = np.sin(np.arange(int(result.duration * 8000)))
    path = folder / "a.html"
    write_page(
        Export(result, folder, lambda rate: stream_array(sound, 8000, rate), lambda _: path.open("wb"))
    )
    browser.get(path.as_uri())
    wait(browser, f"Math.abs(audio.duration - {result.duration}) < 0.1")


def wait(browser, condition):
    WebDriverWait(browser, 20, 0.05).until(lambda _: browser.execute_script(f"return {condition}"), condition)


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def texts(browser, selector):
    return [element.text for element in browser.find_elements("css selector", selector)]


def test_a_song_plays_by_click_and_by_key(browser, tmp_path):
    visit(browser, tmp_path, FORM)
    assert browser.title == FORM.path and texts(browser, "td button") == list(LABELS.values())
    assert not texts(browser, "img")

    browser.find_elements("css selector", "#strip button")[2].click()
    wait(browser, "!audio.paused && audio.currentTime > 4.6")
    browser.execute_script("window.seeks = []; audio.onseeking = () => seeks.push(audio.currentTime)")
    press(browser, "l", Keys.LEFT)
    wait(browser, "seeks.length > 2 && seeks.every((time) => Math.abs(time - 4) < 0.2)")
    assert texts(browser, "tr.current button") == ["chorus"]
    press(browser, "l")
    wait(browser, "audio.currentTime > 4.8")
    press(browser, " ")
    wait(browser, "audio.paused")
    browser.find_element("id", "waveform").click()
    wait(browser, "!audio.paused && audio.currentTime > 29")

    def background():
        return browser.find_element("tag name", "body").value_of_css_property("background-color")

    before = background()
    press(browser, "t")
    assert background() != before
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.get_log("browser") == []


@pytest.mark.parametrize("events", [(), (Event(0.2, 1.0, "rain", 0.5), Event(0.4, 0.6, "dog", 0.5, 30.0))])
def test_a_recording_loops_to_its_very_end(browser, tmp_path, events):
    visit(browser, tmp_path, Caption("a.wav", 1.0, MARKUP, events))
    assert texts(browser, "#caption") == [MARKUP] and len(texts(browser, "#strip button")) == len(events)
    browser.execute_script("window.seeks = 0; audio.onseeking = () => seeks++")
    press(browser, "l", Keys.RIGHT if events else " ")
    wait(browser, "seeks > 1 && !audio.paused")
    assert browser.get_log("browser") == []
