
// A flame graph's box leads to its rows as any entry does. One with no rows leads to its source.
function showFunction(event) {
  const box = event.target.closest("button");
  if (!box) return;
  one(".line.led-to")?.classList.remove("led-to");
  const listing = all(".listing")
    .find((each) => each.querySelector(".file b").textContent === box.dataset.file);
  const line = [...(listing?.querySelectorAll(".lines .line") ?? [])]
    .find((each) => Number(each.querySelector(".number").textContent) >= Number(box.dataset.line));
  if (!line) return;
  line.classList.add("led-to");
  one("#source").scrollIntoView({ block: "nearest" });
  centre(line);
}

for (const graph of all(".flame-boxes")) graph.addEventListener("click", showFunction);

// A name or a time that its box would cut is left out. The box's tooltip still has it.
function hideCutLabels() {
  const words = all(".flame-boxes span > *");
  for (const word of words) word.hidden = false;
  const right = (each) => each.getBoundingClientRect().right;
  const cut = words.filter((word) => right(word) > right(word.parentNode));
  for (const word of cut) word.hidden = true;
}

addEventListener("resize", hideCutLabels);
hideCutLabels();
