"""Checks on a page in a real browser."""

PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}

_UNREADABLE = """() => {
  const found = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const element = texts.currentNode.parentElement, text = texts.currentNode.data.trim();
    if (!text || !element.checkVisibility() || element.closest("title, option")) continue;
    const matrix = element.getScreenCTM?.();
    const scale = matrix ? Math.hypot(matrix.a, matrix.b) : element.currentCSSZoom;
    const range = new Range();
    range.selectNode(texts.currentNode);
    const box = range.getBoundingClientRect();
    if (parseFloat(getComputedStyle(element).fontSize) * scale < 11) found.push(`small: ${text}`);
    const isOff = box.left < 0 || box.right > WIDTH;
    if (isOff && !element.closest(".wide-table")) found.push(`off screen: ${text}`);
  }
  return document.documentElement.scrollWidth > WIDTH ? [...found, "the page scrolls sideways"] : found;
}"""


def unreadable(page):
    """Any text that is under 11 px, or that takes sideways scrolling."""
    return page.evaluate(_UNREADABLE.replace("WIDTH", str(page.viewport_size["width"])))
