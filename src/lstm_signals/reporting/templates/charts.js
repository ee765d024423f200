// Draws each chart once it has room, with controls that work by mouse, touch and keyboard.
const DAY = 864e5;
const PERIODS = { "1D": 1, "1W": 7, "1M": 31, "3M": 92, "1Y": 366, "5Y": 1827 };
const LOG = " (log scale)";

// Dates are the bars' own wall-clock times. Reading them as UTC keeps the reader's zone out of it.
const time = (date) => Date.parse(date.length > 10 ? `${date.replace(" ", "T").padEnd(16, ":00")}Z` : date);
const stamp = (ms) => new Date(ms).toISOString().slice(0, -1).replace("T", " ");
const unpack = (_, value) =>
  value?.float32 === undefined
    ? value
    : new Float32Array(Uint8Array.from(atob(value.float32), (byte) => byte.charCodeAt(0)).buffer);
const unescaped = (text) => new DOMParser().parseFromString(text, "text/html").body.textContent;

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function checkbox(parent, text, checked, colour, change) {
  const label = add(parent, "label");
  const box = add(label, "input", { type: "checkbox", checked, onchange: () => change(box.checked) });
  box.style.accentColor = colour;
  label.append(text);
}

// Round values between two powers of ten. plotly's own are crowded in a wide view, and missing in a narrow one.
function logTicks(low, high) {
  const run = (from, to) => Array.from({ length: to - from + 1 }, (_, place) => from + place);
  const round = (from, to, steps) => run(Math.floor(from), Math.ceil(to)).flatMap((power) => steps.map((step) => step * 10 ** power));
  if (high - low > 1) return round(low, high, high - low > 3 ? [1] : [1, 2, 5]);
  const least = (10 ** high - 10 ** low) / 9;
  const step = round(Math.log10(least), Math.log10(least), [1, 2, 5]).find((one) => one >= least);
  return run(Math.ceil(10 ** low / step), Math.floor(10 ** high / step)).map((count) => count * step);
}

// The range of each value axis that just holds the lines that are shown between two times.
function fitted(data, layout, [from, to]) {
  const changes = {};
  for (const [name, id] of [["yaxis", "y"], ["yaxis2", "y2"]]) {
    const axis = layout[name];
    const traces = data.filter((trace) => (trace.yaxis ?? "y") === id && trace.visible === true);
    if (!axis || traces.some((trace) => trace.stackgroup)) continue;
    if (axis.dtick) continue; // it has a scale of its own
    let [low, high] = axis.rangemode === "tozero" ? [0, 0] : [Infinity, -Infinity];
    for (const { y, times } of traces) {
      y.forEach((value, place) => {
        const scaled = axis.type === "log" ? Math.log10(value) : value;
        if (times[place] < from || times[place] > to || !Number.isFinite(scaled)) return;
        [low, high] = [Math.min(low, scaled), Math.max(high, scaled)];
      });
    }
    if (low > high) continue;
    const margin = (high - low || Math.abs(high) / 10 || 1) / 16;
    changes[`${name}.range`] = [low - margin, high + margin];
    const ticks = axis.type === "log" ? logTicks(low - margin, high + margin) : null;
    const form = { maximumSignificantDigits: 6, notation: axis.tickformat === "~s" ? "compact" : "standard" };
    changes[`${name}.tickmode`] = ticks ? "array" : "auto";
    changes[`${name}.tickvals`] = ticks;
    changes[`${name}.ticktext`] = ticks && ticks.map((tick) => tick.toLocaleString("en", form).replace("K", "k"));
  }
  return changes;
}

function addCheckboxes(plot, row, refit) {
  const named = plot.data.filter((trace) => trace.showlegend !== false);
  for (const trace of named.length > 1 ? named : []) {
    const together = (other) => other === trace || (trace.legendgroup && other.legendgroup === trace.legendgroup);
    const places = plot.data.flatMap((other, place) => (together(other) ? [place] : []));
    checkbox(row, unescaped(trace.name), trace.visible !== "legendonly", (trace.line ?? trace.marker).color, (on) =>
      Plotly.restyle(plot, { visible: on || "legendonly" }, places).then(refit),
    );
  }
  if (plot.layout.yaxis.type !== "log") return;
  const title = plot.layout.yaxis.title.text.replace(LOG, "");
  checkbox(row, "Log scale", true, "var(--ink)", (on) => {
    const axis = { "yaxis.type": on ? "log" : "linear", "yaxis.title.text": title + (on ? LOG : "") };
    Plotly.relayout(plot, axis).then(refit);
  });
}

// Views are counted in bars, so that none is empty or lies beyond the data.
function addNavigation(plot, row, times, view) {
  const last = times.length - 1;
  const first = (from) => Math.max(0, times.findIndex((one) => one >= from));
  const shown = () => [first(view()[0]), Math.max(0, times.findLastIndex((one) => one <= view()[1]))];
  const show = (start, width) => {
    width = Math.min(last, Math.max(4, Math.round(width)));
    start = Math.min(last - width, Math.max(0, Math.round(start)));
    Plotly.relayout(plot, { "xaxis.range": [stamp(times[start]), stamp(times[start + width])] });
  };
  const zoom = (factor) => {
    const [start, end] = shown();
    const width = (end - start) * factor;
    show(end === last ? last : (start + end - width) / 2, width);
  };
  const pan = (direction) => {
    const [start, end] = shown();
    show(start + (direction * (end - start)) / 2, end - start);
  };
  const button = (textContent, onclick, name = textContent) =>
    add(row, "button", { type: "button", textContent, onclick, title: name, ariaLabel: name });

  for (const [text, days] of Object.entries(PERIODS)) {
    const start = first(times[last] - days * DAY + 1);
    if (start > 0 && last - start >= 10) button(text, () => show(start, last - start));
  }
  button("All", () => show(0, last));
  button("‹", () => pan(-1), "Earlier").className = "apart";
  button("−", () => zoom(2), "Zoom out");
  button("+", () => zoom(0.5), "Zoom in");
  button("›", () => pan(1), "Later");
  if (plot.layout.dragmode !== false) plot.on("plotly_doubleclick", () => show(0, last)); // it counts a tap twice

  let cursor = last + 1;
  plot.tabIndex = 0;
  plot.onblur = () => Plotly.Fx.unhover(plot);
  plot.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const [start, end] = shown();
    cursor = Math.min(end, Math.max(start, cursor + step));
    Plotly.Fx.hover(plot, { xval: times[cursor] });
    event.preventDefault();
  };
}

async function draw(plot) {
  const { x, data, layout } = JSON.parse(plot.nextElementSibling.textContent, unpack);
  const dated = layout.xaxis.type === "date";
  const times = dated && x.map(time);
  for (const trace of data) {
    if (dated) trace.times = trace.x?.map(time) ?? times;
    trace.x ??= x;
  }
  if (dated && x.length > 1) layout.xaxis.range ??= [x[0], x.at(-1)];
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false; // a swipe scrolls the page
  if (plot.clientWidth < 480) layout.font.size = 10;
  layout.showlegend = false;
  await Plotly.newPlot(plot, data, layout, { displayModeBar: false, showTips: false, typesetMath: false, doubleClick: false });

  const view = () => plot.layout.xaxis.range.map(time);
  const refit = () => dated && Plotly.relayout(plot, fitted(plot.data, plot.layout, view()));
  const [lines, ranges] = plot.previousElementSibling.children;
  addCheckboxes(plot, lines, refit);
  if (dated && x.length > 10) addNavigation(plot, ranges, times, view);
  plot.on("plotly_relayout", (changes) => Object.keys(changes).some((key) => key.startsWith("xaxis")) && refit());
  await refit();
  plot.dataset.drawn = "true";
}

let queue = Promise.resolve();
const watcher = new ResizeObserver((entries) => {
  for (const { target: plot } of entries) {
    queue = queue.then(async () => {
      if (!plot.checkVisibility()) return;
      await (plot.layout ? Plotly.Plots.resize(plot) : draw(plot)).catch(console.error);
      await new Promise((resume) => setTimeout(resume)); // let the reader scroll between charts
    });
  }
});
for (const plot of document.querySelectorAll(".plot")) watcher.observe(plot);
