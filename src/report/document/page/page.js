// What the page does: it draws the charts, saves them, and sorts, filters and pages the tables.

function element(name, properties) {
  return Object.assign(document.createElement(name), properties);
}

function showTip(_handler, event, _item, text) {
  const tip = document.getElementById("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
}

async function draw(figure) {
  const chart = JSON.parse(figure.querySelector("script").textContent);
  const plot = figure.querySelector(".plot");
  const spec = vegaLite.compile(specification(figure.dataset.kind, chart, Math.max(300, plot.clientWidth))).spec;
  const view = new vega.View(vega.parse(spec), { renderer: "svg", container: plot, hover: true, tooltip: showTip });
  await view.runAsync();
  figure.querySelector(".save").onclick = async () => {
    const href = URL.createObjectURL(new Blob([await view.toSVG()], { type: "image/svg+xml" }));
    element("a", { href, download: `${chart.title.replace(/\W+/g, "-").slice(0, 80)}.svg` }).click();
  };
}

function enliven(box) {
  const body = box.querySelector("tbody");
  const page = body.rows.length;
  const all = [...body.rows];
  const rest = box.querySelector("script");
  const count = Number(rest?.dataset.rows ?? page);
  const loadRest = () => {
    if (all.length === count) return;
    for (const row of element("template", { innerHTML: rest.textContent }).content.children) all.push(row);
  };
  const headings = [...box.querySelectorAll("th")];
  const status = element("span", { textContent: `${page} of ${count} rows` });
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter the rows" });
  const more = element("button", { textContent: "Show more", hidden: count === page });
  let limit = page;

  const show = () => {
    loadRest();
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (row) => {
      row.words ??= [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      return words.every((word) => row.words.includes(word));
    };
    const kept = words.length ? all.filter(matches) : all;
    body.replaceChildren(...kept.slice(0, limit));
    status.textContent = `${body.rows.length} of ${kept.length} rows`;
    more.hidden = kept.length <= limit;
  };
  filter.oninput = show;
  more.onclick = () => { limit += 5 * page; show(); };
  box.classList.toggle("wide", headings.length > 13);
  box.classList.toggle("dense", headings.length > 9);
  if (count > 20) {
    const pager = element("div", { className: "pager" });
    pager.append(filter, status, more);
    box.querySelector("h3").after(pager);
  }

  const collator = new Intl.Collator("en", { numeric: true });
  headings.forEach((heading, column) => {
    heading.onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      loadRest();
      const keys = new Map(all.map((row) => {
        const cell = row.cells[column];
        return [row, "n" in cell.dataset ? Number(cell.dataset.n) : cell.textContent];
      }));
      all.sort((first, second) => {
        const [a, b] = [keys.get(first), keys.get(second)];
        // What is not known comes last either way.
        if (a === "" || b === "") return (a === "") - (b === "");
        return sign * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
      });
      show();
    };
  });
}

(async () => {
  document.querySelectorAll(".table").forEach(enliven);
  for (const figure of document.querySelectorAll("figure")) {
    try {
      await draw(figure);
    } catch (error) {
      figure.querySelector(".plot").textContent = `This chart could not be drawn: ${error.message}`;
      console.error(error);
    }
    // So that the page answers while the rest are drawn.
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "yes";
})();
