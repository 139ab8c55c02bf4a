"use strict";
// A Vega-Lite specification for each kind of chart. Text from results goes only into data, titles and domains, never
// into an expression.

// Okabe and Ito's palette, with the yellow last. Lines and points also differ in shape.
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6b6b6b", "#d9cc2e"];
const INK = "#1b2430";
const SOFT = "#566270";
const NUMBERS = "abs(datum.value) >= 1e6 ? format(datum.value, '.3~s') : format(datum.value, ',.4~r')";

const tips = { tooltip: { field: "tip" }, description: { field: "tip" } };
const distinct = (data, field) => [...new Set(data.map((row) => row[field]).filter((value) => value != null))];
const only = (role) => [{ filter: { field: "role", equal: role } }];
const has = (field) => [{ filter: `isValid(datum.${field})` }];

function axis(field, title, more = {}) {
  return { field, type: "quantitative", title, ...more, axis: { labelExpr: NUMBERS, tickCount: 6, ...more.axis } };
}

function colour({ data, options }, field) {
  const domain = options.order ?? distinct(data, field);
  const present = distinct(data, field);
  const range = present.map((name) => COLOURS[domain.indexOf(name) % COLOURS.length]);
  const columns = present.some((name) => name.length > 14) ? 1 : options.width < 500 ? 3 : 6;
  return {
    field,
    type: "nominal",
    scale: { domain: present, range },
    legend: present.some((name) => name) ? { title: null, columns, labelLimit: options.width - 90 } : null,
  };
}

function shape(chart, field) {
  const { scale, legend } = colour(chart, field);
  return { field, type: "nominal", scale: { domain: scale.domain }, legend };
}

// Each bar has its name above it, where there is room for a long one even on a phone.
function rows(chart, layers) {
  const names = { type: "text", align: "left", dy: -14, x: 3, color: INK, limit: chart.options.width - 30,
      aria: false };
  return {
    height: 40 * distinct(chart.data, "row").length + 16,
    encoding: { y: { field: "row", type: "ordinal", axis: null, scale: { paddingOuter: 0.25 } } },
    layer: [
      ...layers,
      { transform: [{ aggregate: [], groupby: ["row", "label"] }], mark: names,
        encoding: { text: { field: "label" } } },
    ],
  };
}

// Ticks at the values themselves, on a scale of doublings.
function doublings(data, title) {
  const values = distinct(data, "x");
  return axis("x", title, { scale: { type: "log", base: 2, nice: false, padding: 16 },
      axis: { values, tickCount: 99 } });
}

// A logarithmic axis, with ticks at 1, 2 and 5 of each decade, or closer if those would be too few.
function decades(data, field, title) {
  const all = distinct(data, field);
  const domain = [Math.min(...all) / 1.6, Math.max(...all) * 1.6];
  const span = domain[1] / domain[0];
  const steps = span > 3000 ? [1] : span > 8 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const values = [];
  for (let power = Math.floor(Math.log10(domain[0])); 10 ** power < domain[1]; ++power) {
    values.push(...steps.map((step) => step * 10 ** power).filter((value) => value >= domain[0] && value <= domain[1]));
  }
  return axis(field, title, { scale: { type: "log", domain, nice: false }, axis: { values, tickCount: 99 } });
}

// One wide interval must not squash the chart, so it is cut short, and an arrow says so.
function whiskers(data, x, y, color) {
  const [bottom, top] = y.scale.domain ?? [0, 1.5 * Math.max(...distinct(data, "y"))];
  for (const row of data.filter((one) => one.low != null)) {
    Object.assign(row, { low: Math.max(row.low, bottom), high: Math.min(row.high, top),
        cut: row.high > top ? top : null });
  }
  const measured = { filter: "datum.role != 'projected'" };
  return [
    { name: "intervals", transform: [measured, ...has("low")], mark: { type: "rule", aria: false },
      encoding: { x, y: { ...y, field: "low" }, y2: { field: "high" }, color } },
    { transform: [measured, ...has("cut")], mark: { type: "point", shape: "triangle-up", size: 24, aria: false },
      encoding: { x, y: { ...y, field: "cut" }, color } },
  ];
}

// The same along x, from each row's left to its right.
function sideWhiskers(data, x, y, color) {
  const [start, end] = x.scale.domain;
  for (const row of data.filter((one) => one.left != null)) {
    Object.assign(row, { left: Math.max(row.left, start), right: Math.min(row.right, end),
        sideCut: row.right > end ? end : null });
  }
  return [
    { name: "spans", transform: has("left"), mark: { type: "rule", aria: false },
      encoding: { y, x: { ...x, field: "left" }, x2: { field: "right" }, color } },
    { transform: has("sideCut"), mark: { type: "point", shape: "triangle-right", size: 24, aria: false },
      encoding: { y, x: { ...x, field: "sideCut" }, color } },
  ];
}

const CHARTS = {
  // row, label, group, value, low, high, text
  bars(chart) {
    // As in whiskers().
    const top = Math.max(...chart.data.map((row) => Math.min(row.high ?? row.value, 1.5 * row.value)));
    for (const row of chart.data) {
      Object.assign(row, { end: Math.min(row.high ?? row.value, top), cut: row.high > top ? top : null });
    }
    const x = (field) => axis(field, chart.options.x,
        { scale: { domain: [0, top * (1 + 70 / chart.options.width)], nice: false } });
    return rows(chart, [
      { name: "bars", mark: { type: "bar", size: 14 },
        encoding: { x: x("value"), color: colour(chart, "group"), ...tips } },
      { name: "intervals", transform: has("low"), mark: { type: "rule", color: INK, strokeWidth: 1.5, aria: false },
        encoding: { x: x("low"), x2: { field: "end" } } },
      { transform: has("cut"), mark: { type: "point", shape: "triangle-right", size: 40, color: INK, aria: false },
        encoding: { x: x("cut") } },
      { mark: { type: "text", align: "left", dx: 7, color: SOFT, aria: false },
        encoding: { x: x("end"), text: { field: "text" } } },
    ]);
  },

  // row, label, part, value, low, high. A bar has a whisker if each of its parts has both ends.
  stack(chart) {
    chart.data.forEach((row, index) => { row.index = index; });
    const total = (row, field) =>
      chart.data.filter((part) => part.row == row).reduce((sum, part) => sum + (part[field] ?? NaN), 0);
    const x = axis("value", chart.options.x, { stack: "zero",
        scale: chart.options.top ? { domain: [0, chart.options.top] } : {} });
    const top = 1.5 * Math.max(...chart.data.map(({ row }) => total(row, "value")));
    for (const part of chart.data) {
      const [left, right] = [total(part.row, "low"), total(part.row, "high")];
      const isFirst = chart.data.find(({ row }) => row == part.row) == part;
      if (isFirst && left < right) Object.assign(part, { left, right: Math.min(right, top), cut: right > top ? top : null });
    }
    const at = (field) => ({ ...x, field, stack: null });
    return rows(chart, [
      { name: "bars", mark: { type: "bar", size: 14, stroke: "white", strokeWidth: 0.5 },
        encoding: { x, color: colour(chart, "part"), order: { field: "index" }, ...tips } },
      { name: "intervals", transform: has("left"), mark: { type: "rule", color: INK, strokeWidth: 1.5, aria: false },
        encoding: { x: at("left"), x2: { field: "right" } } },
      { transform: has("cut"), mark: { type: "point", shape: "triangle-right", size: 40, color: INK, aria: false },
        encoding: { x: at("cut") } },
    ]);
  },

  // series, x, y, low, high
  lines(chart) {
    const x = doublings(chart.data, chart.options.x);
    if (chart.options.scaled) x.axis.labelExpr = "format(datum.value, '.3~s')";
    const y = chart.options.log ? decades(chart.data, "y", chart.options.y) : axis("y", chart.options.y, { scale: {} });
    const color = colour(chart, "series");
    return { layer: [
      { mark: { type: "line", aria: false }, encoding: { x, y, color } },
      ...whiskers(chart.data, x, y, color),
      { name: "points", mark: "point", encoding: { x, y, color, shape: shape(chart, "series"), ...tips } },
    ] };
  },

  // role (met or missed), series, line, load, x, left, right, y, low, high; options.limit
  load(chart) {
    const { limit } = chart.options;
    const marked = limit == null ? [] : [{ x: limit }];
    const x = decades([...chart.data, ...marked], "x", chart.options.x);
    const y = axis("y", chart.options.y, { scale: {} });
    const color = colour(chart, "series");
    const encoding = { x, y, color, shape: shape(chart, "series"), ...tips };
    return { layer: [
      { name: "limit", data: { values: marked }, mark: { type: "rule", color: SOFT, strokeDash: [6, 4], aria: false },
        encoding: { x } },
      { data: { values: marked }, encoding: { x },
        mark: { type: "text", text: "limit", color: SOFT, aria: false, align: "left", y: 8, dx: 4 } },
      { mark: { type: "line", aria: false },
        encoding: { x, y, color, order: { field: "load" }, detail: { field: "line" } } },
      ...whiskers(chart.data, x, y, color),
      ...sideWhiskers(chart.data, x, y, color),
      { name: "points", transform: only("met"), mark: "point", encoding },
      { name: "missed", transform: only("missed"), mark: { type: "point", filled: false, fill: "white" }, encoding },
    ] };
  },

  // role (measured, ideal or projected), series, x, y, low, high, text
  scaling(chart) {
    const x = doublings(chart.data, chart.options.x);
    const y = decades(chart.data, "y", chart.options.y);
    const color = colour(chart, "series");
    const dashes = { measured: [1, 0], ideal: [2, 3], projected: [8, 5] };
    const roles = distinct(chart.data, "role");
    const strokeDash = {
      field: "role",
      scale: { domain: roles, range: roles.map((role) => dashes[role]) },
      legend: { title: null, symbolStrokeColor: SOFT, symbolSize: 500, symbolType: "stroke" },
    };
    const line = (role, encoding) => ({
      name: role, transform: only(role), mark: { type: "line", color: SOFT, aria: false },
      encoding: { x, y, strokeDash, ...encoding },
    });
    return { layer: [
      { transform: only("projected"), mark: { type: "area", opacity: 0.15, aria: false },
        encoding: { x, y: { ...y, field: "low" }, y2: { field: "high" }, color } },
      line("ideal", {}),
      line("projected", { color }),
      line("measured", { color }),
      ...whiskers(chart.data, x, y, color),
      { name: "projections", transform: only("projected"), mark: { type: "point", filled: false, fill: "white" },
        encoding: { x, y, color, ...tips } },
      { name: "points", transform: only("measured"), mark: "point", encoding: { x, y, color, ...tips } },
      { transform: has("text"), mark: { type: "text", dy: 15, dx: 4, aria: false },
        encoding: { x, y, color, text: { field: "text" } } },
    ] };
  },

  // role (run or change), x (a time), y, low, high, level
  history(chart) {
    const x = { field: "x", type: "temporal", title: chart.options.x, scale: { type: "utc", padding: 12 },
                axis: { tickCount: 6 } };
    const all = distinct(chart.data, "y");
    const y = axis("y", chart.options.y, { scale: { domain: [0.9 * Math.min(...all), 1.1 * Math.max(...all)], nice: false } });
    const color = { value: COLOURS[0] };
    return { height: 200, layer: [
      { name: "changes", transform: only("change"), encoding: { x },
        mark: { type: "rule", color: COLOURS[5], strokeDash: [6, 4], aria: false } },
      { mark: { type: "line", color: SOFT, strokeWidth: 1, interpolate: "step-after", aria: false },
        encoding: { x, y: { ...y, field: "level" } } },
      ...whiskers(chart.data, x, y, color),
      { name: "points", mark: { type: "point", size: 36 }, encoding: { x, y, color, ...tips } },
    ] };
  },

  // reading (the axis's title), series (none for the whole job), x, y; options.warmup
  timeline(chart) {
    const end = Math.max(...chart.data.map((row) => row.x));
    const readings = distinct(chart.data, "reading");
    const panel = (reading, index) => {
      const x = axis("x", index === readings.length - 1 ? chart.options.x : null,
          { scale: { domain: [0, end], nice: false } });
      const y = axis("y", wrapped(reading, 16), { scale: reading.includes("%") ? { domainMin: 0, domainMax: 100, clamp: true } : {},
                                     axis: { tickCount: 3, minExtent: 36 } });
      const transform = [{ filter: { field: "reading", equal: reading } }];
      const warmup = { values: chart.options.warmup > 0 ? [{ x: 0, end: Math.min(end, chart.options.warmup) }] : [] };
      const ofRanks = chart.data.some((row) => row.reading === reading && row.series);
      const color = ofRanks ? colour(chart, "series") : { value: INK };
      return { width: chart.options.width - 96, height: 90, layer: [
        { name: `warmup${index}`, data: warmup, mark: { type: "rect", color: "#c9d1da", opacity: 0.45, aria: false },
          encoding: { x, x2: { field: "end" } } },
        { transform, mark: { type: "line", strokeWidth: 1.5, aria: false }, encoding: { x, y, color } },
        { name: `points${index}`, transform, mark: { type: "point", size: 12 },
          encoding: { x, y, color, ...tips } },
      ] };
    };
    return { vconcat: readings.map(panel), spacing: 10 };
  },

  // reading (the axis's title), series, x, y
  devices(chart) {
    const end = Math.max(...chart.data.map((row) => row.x));
    const readings = distinct(chart.data, "reading");
    const color = colour(chart, "series");
    const panel = (reading, index) => {
      const x = axis("x", index === readings.length - 1 ? chart.options.x : null,
          { scale: { domain: [0, end], nice: false } });
      const top = Math.max(...chart.data.filter((row) => row.reading === reading).map((row) => row.y));
      const y = axis("y", wrapped(reading, 16), { scale: { domain: [0, 1.15 * top], nice: false },
                                                  axis: { tickCount: 3, minExtent: 36 } });
      return { width: chart.options.width - 96, height: 100, transform: [{ filter: { field: "reading", equal: reading } }],
        layer: [
          { mark: { type: "line", strokeWidth: 1.5, aria: false }, encoding: { x, y, color } },
          { name: `points${index}`, mark: { type: "point", size: 10 }, encoding: { x, y, color, ...tips } },
        ] };
    };
    return { vconcat: readings.map(panel), spacing: 10 };
  },

  // x, y (both names, in options.order), value, text
  heatmap(chart) {
    const { order, width } = chart.options;
    const side = Math.min(width - 230, 56 * order.length);
    const names = (field, more) => ({ field, type: "nominal", title: null, scale: { domain: order },
        axis: { labelLimit: 130, labelOverlap: "parity", ticks: false, domain: false, ...more } });
    const top = Math.max(...distinct(chart.data, "value"));
    const encoding = { x: names("x", { labelAngle: -45 }), y: names("y", {}) };
    const color = { field: "value", type: "quantitative", scale: { scheme: "viridis", domain: [0, top] },
        legend: { title: chart.options.unit, orient: "right", direction: "vertical", gradientLength: Math.min(side, 160) } };
    const figures = { mark: { type: "text", fontSize: 11, aria: false }, encoding: { ...encoding, text: { field: "text" },
        color: { condition: { test: `datum.value > ${0.6 * top}`, value: INK }, value: "white" } } };
    return { width: side, height: side, autosize: "pad", layer: [
      { name: "cells", mark: "rect", encoding: { ...encoding, color, ...tips } },
      ...(side / order.length >= 34 ? [figures] : []),
    ] };
  },

  // rank, x, end, value (from 0 to 100)
  strips(chart) {
    const ranks = distinct(chart.data, "rank").length;
    const right = Math.max(...distinct(chart.data, "end"));
    return { height: 110 + Math.min(24 * ranks, 400), layer: [{ name: "cells", mark: "rect", encoding: {
      x: axis("x", chart.options.x, { scale: { domain: [0, right], nice: false } }), x2: { field: "end" },
      y: { field: "rank", type: "ordinal", title: "rank", scale: { paddingInner: 0.1 }, axis: { labelOverlap: "parity" } },
      color: { field: "value", type: "quantitative", scale: { scheme: "viridis", domain: [0, 100] },
               legend: { title: "busy (%)", orient: "right", direction: "vertical", gradientLength: 80 } },
      ...tips } }] };
  },

  // role (best or other), series, x, y
  curves(chart) {
    const encoding = { x: decades(chart.data, "x", chart.options.x), y: axis("y", chart.options.y),
                       color: colour(chart, "series") };
    return { layer: [
      { mark: { type: "line", aria: false }, encoding },
      { name: "points", transform: only("best"), mark: "point", encoding: { ...encoding, ...tips } },
    ] };
  },

  // role (roof or layer), series, x, y, share
  roofline(chart) {
    const x = decades(chart.data, "x", chart.options.x);
    const y = decades(chart.data, "y", chart.options.y);
    return { layer: [
      { name: "roof", transform: only("roof"), mark: { type: "line", color: INK }, encoding: { x, y, ...tips } },
      { name: "points", transform: only("layer"), mark: { type: "point", opacity: 0.65 },
        encoding: { x, y, color: colour(chart, "series"), shape: shape(chart, "series"),
                    size: { field: "share", type: "quantitative", legend: null, scale: { range: [16, 260] } },
                    ...tips } },
    ] };
  },

  // role (frontier or beaten), series, x, left, right, y, low, high, text; options.deadline and options.budget
  frontier(chart) {
    const { deadline, budget, width } = chart.options;
    const reach = (field, limit) => 1.2 * Math.max(limit ?? 0, ...chart.data.map((row) => row[field]));
    const right = reach("x", deadline);
    const x = axis("x", chart.options.x, { scale: { domain: [0, right] } });
    const y = axis("y", chart.options.y, { scale: { domain: [0, reach("y", budget)] } });
    const limit = (channel, encoding, value, text, place) => value == null ? [] : [
      { data: { values: [{ [channel]: value }] }, mark: { type: "rule", color: SOFT, strokeDash: [6, 4] }, encoding },
      { data: { values: [{ [channel]: value }] },
        mark: { type: "text", text, color: SOFT, aria: false, align: "left", ...place }, encoding },
    ];
    // A name that would run into one before it is left to the tooltip.
    const named = [];
    for (const row of chart.data.filter((one) => one.text)) {
      const isNear = (other) => Math.abs(other.x - row.x) < 0.45 * right &&
          Math.abs(other.y - row.y) < 0.07 * y.scale.domain[1];
      if (named.some(isNear)) row.text = null;
      else named.push(row);
    }
    const names = (side, align, dx, dy) => ({
      transform: [...has("text"), { filter: { field: "x", ...side } }],
      mark: { type: "text", align, dx, dy, color: INK, limit: width * 0.35, aria: false },
      encoding: { x, y, text: { field: "text" } },
    });
    return { layer: [
      ...limit("x", { x }, deadline, "deadline", { y: 8, dx: 4 }),
      ...limit("y", { y }, budget, "budget", { x: 4, dy: -8 }),
      { name: "frontier", transform: only("frontier"),
        mark: { type: "line", color: INK, strokeWidth: 1.2, aria: false }, encoding: { x, y } },
      ...whiskers(chart.data, x, y, colour(chart, "series")),
      ...sideWhiskers(chart.data, x, y, colour(chart, "series")),
      { name: "rings", transform: only("frontier"),
        mark: { type: "point", filled: false, size: 260, color: INK, strokeWidth: 1.2, aria: false },
        encoding: { x, y } },
      { name: "points", mark: "point", encoding: { x, y, color: colour(chart, "series"), shape: shape(chart, "series"),
        ...tips } },
      names({ lte: right * 0.6 }, "left", 9, -12),
      names({ gt: right * 0.6 }, "right", -9, 16),
    ] };
  },
};

function wrapped(text, letters) {
  const lines = [];
  for (const word of text.split(" ")) {
    if (lines.length && lines.at(-1).length + word.length < letters) lines.push(`${lines.pop()} ${word}`);
    else lines.push(word);
  }
  return lines;
}

function specification(kind, chart, width) {
  chart.options.width = width;
  const view = CHARTS[kind](chart);
  const size = view.vconcat ? {} : { width, height: 280, autosize: { type: "fit-x", contains: "padding" } };
  return {
    data: { values: chart.data },
    title: { text: wrapped(chart.title, width / 9.5), subtitle: wrapped(chart.subtitle, width / 7), limit: width - 10 },
    ...size,
    ...view,
    background: "white",
    config: {
      font: "Helvetica, Arial, sans-serif",
      view: { stroke: null },
      title: { anchor: "start", fontSize: 15, color: INK, subtitleColor: SOFT, subtitleFontSize: 12, offset: 10 },
      axis: { gridColor: "#e8ebef", domainColor: "#9aa5b1", tickColor: "#9aa5b1", labelColor: SOFT, labelFontSize: 11,
              titleColor: INK, titleFontSize: 12, titleFontWeight: "normal", titlePadding: 8, labelOverlap: "greedy",
              labelSeparation: 4 },
      legend: { orient: "bottom", labelFontSize: 12, labelColor: INK, offset: 10, symbolLimit: 24,
        layout: { bottom: { direction: "vertical", margin: 4 } } },
      point: { filled: true, size: 64, opacity: 1 },
      text: { fontSize: 12 },
    },
  };
}
