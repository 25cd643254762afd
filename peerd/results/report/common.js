"use strict";
// The data, and what every view shares.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const namesOf = (ids) => ids.map((id) => data.names[id]);

const number = (value) => value.toLocaleString("en");
const ratio = (value) => (value === null ? "–" : value.toFixed(2));

function percent(share) {
  if (share === null) return "–";
  return share === 0 || share === 1 ? `${100 * share}%` : `${Math.min(100 * share, 99.9).toPrecision(3)}%`;
}

// Names reach the page as text nodes only.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// Plotly reads a few tags in its labels, links among them.
const label = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const clipped = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

function tooltip(rule) {
  const side = (ids) => namesOf(ids).map((name) => label(clipped(name, 50))).join("<br>+ ");
  const figures = `support ${percent(rule.support)}, confidence ${percent(rule.confidence)}, lift ${ratio(rule.lift)}`;
  return `${side(rule.antecedents)}<br><b>→ ${side(rule.consequents)}</b><br>${figures}`;
}

const lifts = data.rules.map((rule) => rule.lift);
const LIFT_COLOURS = {
  colorscale: [[0, "#f2c45a"], [0.3, "#4fb3a5"], [0.65, "#2171b5"], [1, "#1b1f5e"]],
  cmin: Math.min(...lifts),
  cmax: Math.max(...lifts),
};
const GRID = { gridcolor: "#edf0f3", zeroline: false, automargin: true };

function draw(id, traces, layout, onSelect) {
  const chart = byId(id);
  const look = {
    font: { family: "system-ui, sans-serif", size: 12, color: "#42505e" },
    hoverlabel: { bgcolor: "#fff", bordercolor: "#bcc6d0", font: { color: "#1b2733" }, align: "left" },
    hovermode: "closest",
    showlegend: false,
  };
  Plotly.react(chart, traces, { ...look, ...layout }, { displayModeBar: false, responsive: true });
  chart.removeAllListeners("plotly_click");
  if (onSelect) chart.on("plotly_click", (event) => onSelect(event.points[0].pointIndex));
}
