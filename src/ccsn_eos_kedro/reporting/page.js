// A table that is wider than the screen gets a narrower layout, so that no number is clipped.
for (const cell of document.querySelectorAll("td")) {
  const heading = cell.closest("table").rows[0].cells[cell.cellIndex];
  const label = document.createElement("small");
  label.append(...heading.cloneNode(true).childNodes);
  cell.prepend(label);
}
for (const table of document.querySelectorAll("table")) {
  table.style.setProperty("--columns", table.rows[0].cells.length - 1);
  for (const row of table.tBodies[0].rows) {
    const previousText = row.previousElementSibling?.cells[0].textContent;
    row.cells[0].classList.toggle("repeated", row.cells[0].textContent === previousText);
  }
  const button = document.createElement("button");
  button.className = "expand";
  button.textContent = `Show all ${table.tBodies[0].rows.length} rows`;
  button.onclick = () => button.remove();
  table.after(button);
}
// A stacked table that is about three screens high shows only its first rows, and the button.
const MAX_STACKED_HEIGHT_PX = 2400;
const MIN_ROW_COUNT = 8;
const fitTables = () => {
  for (const table of document.querySelectorAll("table")) {
    const groupedLayouts = table.querySelector(".repeated") ? ["grouped", "grouped rotated"] : [];
    for (const layout of ["", ...groupedLayouts, "stacked"]) {
      table.className = layout;
      if (table.scrollWidth <= table.parentElement.clientWidth + 1) break;
    }
    const isTall = table.className === "stacked" && table.offsetHeight > MAX_STACKED_HEIGHT_PX;
    table.classList.toggle("truncated", isTall && table.tBodies[0].rows.length > MIN_ROW_COUNT);
  }
};
addEventListener("resize", fitTables);
for (const details of document.querySelectorAll("details")) details.ontoggle = fitTables;
fitTables();

// A page that is sent alone has no other pages beside it, so each link's target is probed.
// A page on a disk cannot use fetch. It preloads the target instead, which does not execute it.
const probeUrl = (url) =>
  url.startsWith("http")
    ? fetch(url, { method: "HEAD" }).then((response) => response.ok, () => false)
    : new Promise((resolve) => {
        const link = document.createElement("link");
        Object.assign(link, { rel: "preload", as: "script", href: url });
        link.onload = () => resolve(true);
        link.onerror = () => resolve(false);
        document.head.append(link);
      });
const navigation = document.querySelector(".pages");
navigation.hidden = false;
navigation.ariaBusy = "true";
const probes = [...navigation.querySelectorAll("a")].map(async (link) => {
  if (!(await probeUrl(link.href))) link.remove();
});
Promise.all(probes).then(() => (navigation.ariaBusy = "false"));

// A tap on a term shows its meaning in a popover. Without JavaScript, it links to the list of terms.
const popover = document.querySelector("[popover]");
for (const term of document.querySelectorAll(".term")) {
  const entry = document.querySelector(term.hash);
  term.title = entry.nextElementSibling.textContent;
  term.onclick = (event) => {
    event.preventDefault();
    popover.textContent = `${entry.textContent}: ${term.title}`;
    popover.togglePopover(true);
  };
}

// A tap opens a figure in a dialog. Further taps toggle its zoom.
// The open dialog has its own history entry, so that Back closes it and stays on the page.
const viewer = document.querySelector("dialog");
for (const button of document.querySelectorAll(".open")) {
  button.onclick = () => {
    const image = button.querySelector("img").cloneNode();
    image.onclick = () => image.classList.toggle("enlarged");
    viewer.querySelector("div").replaceChildren(image);
    viewer.showModal();
    if (history.state !== "viewer") history.pushState("viewer", "");
  };
}
viewer.onclose = () => {
  if (history.state === "viewer") history.back();
};
addEventListener("popstate", () => {
  viewer.close();
  popover.togglePopover(false);
});
