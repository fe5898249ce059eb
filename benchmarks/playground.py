"""How many times a second the playground's picture changes in a headless Chromium.

python benchmarks/playground.py     (needs the test extra, and Chromium or Chrome on the PATH)

The server and the browser share the machine, and the browser draws without a GPU.
"""

import os
import shutil

from playwright.sync_api import sync_playwright

import rosenblatt
from rosenblatt.interactive.settings import LESSONS

SECONDS = 2
# A lesson, and the knobs to turn after choosing it.
CASES = {
    "Perceptron, 20 points": (2, {"speed": "step"}),
    "2-4-4-1 network, 200 points": (6, {"layers": "4, 4", "points": 200}),
    "2-16-16-1 network, 100 points": (6, {}),
    "The largest: 2-16-16-16-16-1, 500 points": (6, {"layers": "16, 16, 16, 16", "points": 500}),
}
# Counts the browser's own frames in which the shading is new, not the messages sent to it.
COUNT = """async (seconds) => {
    const shading = Bokeh.documents[0].get_model_by_name("shading")
    let [changes, seen, start] = [0, shading.data, performance.now()]
    while (performance.now() - start < 1000 * seconds) {
        await new Promise(requestAnimationFrame)
        changes += shading.data !== seen
        seen = shading.data
    }
    return 1000 * changes / (performance.now() - start)
}"""
TURN = "([name, value]) => { Bokeh.documents[0].get_model_by_name(name).value = value }"


def rate(page, lesson, knobs):
    page.get_by_role("button", name=f"{lesson}. ").click()
    page.get_by_text(LESSONS[lesson - 1].text).wait_for()
    page.get_by_text("Step 0 ·").wait_for()
    # Choosing a model leaves the lesson, which would pause by itself.
    models = ("mlp", "perceptron") if lesson == 2 else ("perceptron", "mlp")
    for turn in [*(("model", model) for model in models), ("speed", "pass"), *knobs.items()]:
        page.evaluate(TURN, turn)
    page.get_by_role("button", name="Play").click()
    page.get_by_text("Step 0 ·").wait_for(state="hidden")
    return page.evaluate(COUNT, SECONDS)


def main():
    names = ("chromium", "chromium-browser", "google-chrome")
    if (path := next(filter(None, map(shutil.which, names)), None)) is None:
        raise SystemExit("There is no Chromium or Chrome on the PATH.")
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    with rosenblatt.playground() as playground, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, chromium_sandbox=not root)
        page = browser.new_page(viewport={"width": 1400, "height": 1100})
        page.goto(playground.url)
        print("| Run | Updates a second |\n|---|---|")
        for name, case in CASES.items():
            print(f"| {name} | {rate(page, *case):.1f} |", flush=True)
        browser.close()


if __name__ == "__main__":
    main()
