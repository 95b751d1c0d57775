"""Looking at figures and pages as a reader would."""

import html
import itertools
import json
import re
import shutil
import subprocess

import matplotlib
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.text import Text
from matplotlib.transforms import Bbox


def drawn_text(figure):
    """Each piece of text that reaches the page, with its box."""
    boxes, draw = {}, Text.draw

    def noting(text, renderer):
        draw(text, renderer)
        if isinstance(renderer, RendererAgg) and text.get_visible() and text.get_text().strip():
            boxes[text] = Text.get_window_extent(text, renderer)

    with pytest.MonkeyPatch.context() as patch, matplotlib.rc_context({"text.hinting": "none"}):
        patch.setattr(Text, "draw", noting)
        figure.set_dpi(200)
        FigureCanvasAgg(figure).draw()
    return boxes


def faults(figure, code_names=True):
    """Text that overlaps, is cut off, is too small to print, or is a name from the code."""
    boxes, found = drawn_text(figure), []
    for text, box in boxes.items():
        if not all(figure.bbox.padded(1).contains(*corner) for corner in box.corners()):
            found.append(f"cut off: {text.get_text()}")
        if text.get_size() < 5:
            found.append(f"too small: {text.get_text()}")
        if code_names and re.search(r"\w_\w", text.get_text()):
            found.append(f"code name: {text.get_text()}")
    for (a, box), (b, other) in itertools.combinations(boxes.items(), 2):
        shared = Bbox.intersection(box, other)
        if shared is not None and min(shared.size) > 1.5:  # pixels
            found.append(f"overlap: {a.get_text()} | {b.get_text()}")
    return found


_INSPECTOR = """<body><script>
const seen = [];
for (const [width, height] of SCREENS) {
  const frame = document.createElement("iframe");
  frame.style = `width: ${width}px; height: ${height}px; border: 0`;
  frame.src = PAGE;
  frame.onload = () => {
    const page = frame.contentDocument, all = (what) => [...page.querySelectorAll(what)];
    const bottom = (what) => page.querySelector(what)?.getBoundingClientRect().bottom / height;
    const first = { answer: bottom(".answer"), picture: bottom("img") };
    all("details").forEach((folded) => (folded.open = true));
    const links = all("a").map((a) => a.getAttribute("href"));
    seen.push({
      ...first,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      broken: [
        ...links.filter((to) => to[0] != "#" || all(`[id="${to.slice(1)}"]`).length != 1),
        ...all("img").filter((img) => !img.naturalWidth || !img.alt).map(() => "a picture"),
      ],
      links: links.length,
    });
    document.title = JSON.stringify(seen);
  };
  document.body.append(frame);
}
</script>"""


def in_a_browser(page, folder):
    """At a phone's and a laptop's size: what overflows or is broken, and where things end.

    `answer` and `picture` are the lower edges of the first of each, in screens.
    """
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("needs Chromium")
    script = _INSPECTOR.replace("SCREENS", "[[390, 844], [1366, 768]]")
    (folder / "inspector.html").write_text(script.replace("PAGE", json.dumps(page.as_uri())))
    options = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--dump-dom"]
    options += ["--disable-background-networking", f"--user-data-dir={folder / 'profile'}"]
    command = [browser, *options, (folder / "inspector.html").as_uri()]
    dumped = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    screens = json.loads(html.unescape(re.search(r"<title>(.*)</title>", dumped)[1]))
    assert len(screens) == 2
    return screens
