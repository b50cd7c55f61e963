"""The frame rate and key-to-picture latency of `wmenv play --web` at 832x480: python benchmarks/play_web.py [OPTION]...

The server, a link-shaping proxy and headless Chromium all run on this machine, with recording and the live score on.
The camera never stops turning. Latency runs from a keydown event in the page until the first animation frame after
the picture that the key generated was drawn. The options are passed to `wmenv play`.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import numpy as np
from shaped_link import ShapedLink

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.browser import start_chromium

LINKS = ((20, 50), (20, 100), (2, 50))  # (Mbit/s, round-trip milliseconds)
WARM_UP_SECONDS, MEASURE_SECONDS = 2, 10
MEASURE_SCRIPT = """
const [seconds, done] = arguments;
const sendKey = (type, code) => document.body.dispatchEvent(new KeyboardEvent(type, { code, bubbles: true }));
const waitUntilApplied = (key) => new Promise((resolve) => {
  const keycap = document.querySelector(`[data-key="${key}"]`);
  const observer = new MutationObserver(() => {
    if (!keycap.classList.contains("applied")) return;
    observer.disconnect();
    requestAnimationFrame(resolve);
  });
  observer.observe(keycap, { attributes: true });
});
const context = document.querySelector(".frame canvas").getContext("2d");
let frameCount = 0, scoreCount = 0;
context.drawImage = (...values) => {
  frameCount++;
  CanvasRenderingContext2D.prototype.drawImage.apply(context, values);
};
new MutationObserver(() => scoreCount++).observe(document.querySelector(".score"), { childList: true });

(async () => {
  const latencies = [], startTime = performance.now();
  while (performance.now() - startTime < 1000 * seconds) {
    for (const [code, key] of [["ArrowLeft", "←"], ["ArrowRight", "→"]]) {
      const keyTime = performance.now();
      sendKey("keydown", code);
      await waitUntilApplied(key);
      latencies.push(performance.now() - keyTime);
      await new Promise((resolve) => setTimeout(resolve, 100 + 100 * Math.random()));
      sendKey("keyup", code);
    }
  }
  done([latencies, frameCount, scoreCount, (performance.now() - startTime) / 1000]);
})();
"""


def measure_link(browser, url, megabits, round_trip_milliseconds):
    """Print one row of the table."""
    address = urlsplit(url)
    link = ShapedLink(address.port, megabits, round_trip_milliseconds / 2000)
    browser.get(f"http://127.0.0.1:{link.port}{address.path}")
    while not any(status.text not in ("", "starting") for status in browser.find_elements("class name", "status")):
        time.sleep(0.2)
    browser.execute_async_script(MEASURE_SCRIPT, WARM_UP_SECONDS)
    start_byte_count = link.byte_counts["downstream"]
    latencies, frame_count, score_count, seconds = browser.execute_async_script(MEASURE_SCRIPT, MEASURE_SECONDS)
    kilobytes = (link.byte_counts["downstream"] - start_byte_count) / frame_count / 1000
    median, percentile_95 = np.percentile(latencies, [50, 95])
    print(
        f"{megabits:7}{round_trip_milliseconds:8}{frame_count / seconds:7.1f}{median:11.0f}{percentile_95:8.0f}"
        f"{len(latencies):6}{kilobytes:10.0f}{score_count:13}"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as directory, start_chromium() as browser:
        command = [sys.executable, "-m", "wmenv", "play", "--web", "--case", "street:7", "--out", directory]
        with subprocess.Popen([*command, *sys.argv[1:]], stdout=subprocess.PIPE, text=True) as server:
            try:
                if not (url := server.stdout.readline().strip()):
                    sys.exit("wmenv play did not start")
                print(" Mbit/s  RTT ms    fps  median ms  p95 ms  keys  kB/frame  live scores")
                for link in LINKS:
                    measure_link(browser, url, *link)
            finally:
                browser.get("about:blank")  # otherwise the page would try to reconnect
                server.terminate()
                server.communicate()
