// Measures every piece of text in the page, and lists those that are cut, tiny or printed over
// another. Text that has only been scrolled up or down out of its pane is not a fault.
() => {
  for (const lines of document.querySelectorAll(".lines")) lines.style.contentVisibility = "visible";
  for (const pane of document.querySelectorAll(".scroll")) pane.scrollTop = 0;
  const faults = [];
  const pieces = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    const parent = node.parentElement;
    const text = node.data.trim();
    if (!text || !parent.checkVisibility()) continue;
    const range = new Range();
    const boxes = [...node.data.matchAll(/\S+/g)].flatMap((word) => {
      range.setStart(node, word.index); // Word by word, since a space may hang over an edge.
      range.setEnd(node, word.index + word[0].length);
      return [...range.getClientRects()];
    });
    // A flame graph's box hides a word whole if it has no room for it, and has a tooltip.
    const flame = parent.closest(".flame-boxes [title] > span")?.getBoundingClientRect();
    if (flame && boxes.every((box) => box.top >= flame.bottom)) continue;
    const scale = parent.getScreenCTM?.().a ?? 1;
    if (parseFloat(getComputedStyle(parent).fontSize) * scale < 11) faults.push(`tiny: ${text}`);
    let pane = null;
    for (let around = parent; around !== document.body; around = around.parentElement) {
      const { overflowY } = getComputedStyle(around);
      if (overflowY === "visible" && !around.matches(".card, td, th, button")) continue;
      if (overflowY === "auto") pane ??= around;
      const edges = around.getBoundingClientRect();
      const isCut = (box) => box.left < edges.left - 1 || box.right > edges.right + 1
        || (!pane && (box.top < edges.top - 2 || box.bottom > edges.bottom + 2));
      if (boxes.some(isCut)) faults.push(`cut: ${text}`);
    }
    for (const box of boxes) pieces.push({ node, text, pane, box });
  }
  pieces.sort((a, b) => a.box.top - b.box.top);
  pieces.forEach((a, index) => {
    for (let next = index + 1; pieces[next]?.box.top < a.box.bottom - 2; next++) {
      const b = pieces[next];
      const isOver = a.box.left < b.box.right - 1 && b.box.left < a.box.right - 1;
      if (isOver && a.node !== b.node && a.pane === b.pane) faults.push(`overlap: ${a.text} | ${b.text}`);
    }
  });
  const dots = [...document.querySelectorAll("circle")].map((dot) => dot.getBoundingClientRect());
  dots.forEach((a, index) => {
    const distance = (b) => Math.hypot(a.left + a.right - b.left - b.right, a.top + a.bottom - b.top - b.bottom) / 2;
    if (dots.slice(0, index).some((b) => distance(b) < (a.width + b.width) / 2 - 1)) faults.push("a hidden dot");
  });
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  return [...new Set(faults)];
}
