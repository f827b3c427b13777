"use strict";
// The profile's text only ever enters the page as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

one("#theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
});

// In sentences, a number stays on the same line as its unit.
for (const sentence of all("summary, .opening p, .opening li")) {
  for (const text of [...sentence.childNodes].filter((node) => node instanceof Text)) {
    text.data = text.data.replace(/(?<=\d) (?=([num]?s|[kMGT]?B)\b)/g, "\u00a0");
  }
}

// The Clipboard API is denied to a notebook's frame, where this older command still works.
for (const button of all(".copy")) {
  button.addEventListener("click", () => {
    const code = button.previousElementSibling;
    const put = (event) => {
      const lines = [...code.children].map((line) => line.textContent);
      event.clipboardData.setData("text/plain", lines.join("\n"));
      event.preventDefault();
    };
    getSelection().selectAllChildren(code);
    document.addEventListener("copy", put);
    const isCopied = document.execCommand("copy");
    document.removeEventListener("copy", put);
    if (isCopied) getSelection().removeAllRanges();
    button.textContent = isCopied ? "Copied" : "Press Ctrl+C";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

// A list of buttons is one Tab stop, and the arrow keys move within it.
function makeTabStop(list, chosen) {
  for (const button of list.querySelectorAll("button")) button.tabIndex = button === chosen ? 0 : -1;
}

for (const list of all(".one-stop")) {
  makeTabStop(list, list.querySelector("button"));
  list.addEventListener("focusin", (event) => makeTabStop(list, event.target));
  list.addEventListener("keydown", (event) => {
    const buttons = [...list.querySelectorAll("button")];
    const at = buttons.indexOf(event.target);
    const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: buttons.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    buttons[next]?.focus();
  });
}

// How wide a table must be depends on its text and on the reader's fonts, so it is measured.
function stackWideTables() {
  const tables = all(".plain");
  for (const table of tables) table.classList.remove("stacked");
  const tooWide = tables.filter((table) => table.offsetWidth > table.parentNode.clientWidth);
  for (const table of tooWide) table.classList.add("stacked");
}

addEventListener("resize", stackWideTables);
addEventListener("toggle", stackWideTables, true);
stackWideTables();

