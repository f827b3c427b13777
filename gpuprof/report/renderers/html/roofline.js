// Which dots touch, and where a label has room, depends on the window's width and on the reader's
// fonts. So the dots of a roofline are merged and labelled here, and again when its width changes.

const MOST_LABELS = 6;

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS(one(".dots").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const radiusOf = (dot) => 3 + 7 * Math.sqrt(dot.share);
const touch = (a, b) => Math.hypot(a.x - b.x, a.y - b.y) < radiusOf(a) + radiusOf(b) + 1;
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

// The circles come costliest first. A merged dot stays at the place of its costliest.
function mergedDots(circles, width, height) {
  const dots = circles.map((circle) => ({
    x: (parseFloat(circle.getAttribute("cx")) * width) / 100,
    y: (parseFloat(circle.getAttribute("cy")) * height) / 100,
    share: Number(circle.dataset.share),
    circles: [circle],
  }));
  for (let index = 1; index < dots.length; index++) {
    const host = dots.slice(0, index).find((each) => touch(each, dots[index]));
    if (!host) continue;
    const [guest] = dots.splice(index, 1);
    host.share += guest.share;
    host.circles.push(...guest.circles);
    index = 0; // The host has grown, and may now touch others.
  }
  return dots.sort((a, b) => b.share - a.share);
}

// Return the nearest box of this width that lies inside the plot and covers nothing, if any does.
function roomForLabel(dot, length, taken, width, height) {
  const boxes = [];
  for (const gap of [4, 20, 40, 70, 110]) {
    for (const rise of [0, 16, -16, 32, -32, 48, -48]) {
      const distance = radiusOf(dot) + gap;
      const top = dot.y - rise - 7;
      const lefts = [dot.x + distance, dot.x - distance - length];
      if (rise) lefts.push(Math.max(Math.min(dot.x - length / 2, width - length), 0));
      for (const left of lefts) boxes.push({ left, right: left + length, top, bottom: top + 15 });
    }
  }
  const isInside = (box) => box.left >= 0 && box.right <= width && box.top >= -8 && box.bottom <= height;
  return boxes.find((box) => isInside(box) && !taken.some((each) => overlap(each, box)));
}

// Small boxes along a line, which keep labels off it.
function boxesAlong([x1, y1], [x2, y2]) {
  const steps = Math.ceil(Math.hypot(x2 - x1, y2 - y1) / 6) || 1;
  return Array.from({ length: steps + 1 }, (_, step) => {
    const [x, y] = [x1 + ((x2 - x1) * step) / steps, y1 + ((y2 - y1) * step) / steps];
    return { left: x, right: x, top: y, bottom: y };
  });
}

// Return whether there was room. If so, the label and its line to the dot are added to `taken`.
function addLabel(group, dot, words, taken, width, height) {
  const text = group.appendChild(svgElement("text", { "data-entry": dot.entry }, words));
  const box = roomForLabel(dot, text.getComputedTextLength(), taken, width, height);
  if (!box) {
    text.remove();
    return false;
  }
  text.setAttribute("x", box.left);
  text.setAttribute("y", box.top + 11);
  const x2 = Math.min(Math.max(dot.x, box.left - 2), box.right + 2);
  const y2 = dot.x === x2 ? Math.min(Math.max(dot.y, box.top), box.bottom) : box.top + 7;
  group.prepend(svgElement("line", { x1: dot.x, y1: dot.y, x2, y2 }));
  taken.push(box, ...boxesAlong([dot.x, dot.y], [x2, y2]));
  return true;
}

function drawDots(group, circles) {
  const { width, height } = group.ownerSVGElement.getBoundingClientRect();
  const dots = mergedDots(circles, width, height);
  const taken = [...group.parentNode.querySelectorAll(".roof")].flatMap((roof) => {
    const [start, corner, end] = [...roof.points].map(({ x, y }) => [(x * width) / 100, (y * height) / 100]);
    return [...boxesAlong(start, corner), ...boxesAlong(corner, end)];
  });
  group.replaceChildren();
  for (const dot of dots) {
    const r = radiusOf(dot);
    dot.entry = dot.circles.map((circle) => circle.dataset.entry).join(" ");
    const tooltip = svgElement("title", {}, dot.circles.map((each) => each.textContent).join("\n"));
    group.append(svgElement("circle", { cx: dot.x, cy: dot.y, r, "data-entry": dot.entry }, tooltip));
    taken.push({ left: dot.x - r, right: dot.x + r, top: dot.y - r, bottom: dot.y + r });
  }
  for (const dot of dots.slice(0, MOST_LABELS)) {
    const { op, where } = dot.circles[0].dataset;
    const others = dot.circles.length > 1 ? ` +${dot.circles.length - 1}` : "";
    for (const name of [`${op} at ${where}`, where, op]) {
      if (addLabel(group, dot, name + others, taken, width, height)) break;
    }
  }
  markChosen();
}

for (const group of all(".dots")) {
  const circles = [...group.children];
  drawDots(group, circles);
  addEventListener("resize", () => drawDots(group, circles));
}
