// Support against confidence, coloured by lift.

function drawScatter(given, onSelect) {
  const rules = [...given].sort((a, b) => a.lift - b.lift);
  const many = rules.length > 500;
  const dots = {
    mode: "markers",
    x: rules.map((rule) => rule.support),
    y: rules.map((rule) => rule.confidence),
    text: rules.map(tooltip),
    hoverinfo: "text",
    marker: {
      ...LIFT_COLOURS,
      color: rules.map((rule) => rule.lift),
      size: many ? 6 : 10,
      opacity: many ? 0.75 : 0.9,
      colorbar: { title: { text: "Lift" }, thickness: 10, outlinewidth: 0 },
    },
  };
  const widelySpread = Math.max(...dots.x) > 10 * Math.min(...dots.x);
  const layout = {
    margin: { t: 10, r: 0, b: 45, l: 55 },
    xaxis: { ...GRID, title: { text: "Support" }, tickformat: ".3~p", type: widelySpread ? "log" : "linear" },
    yaxis: { ...GRID, title: { text: "Confidence" }, tickformat: ".3~p" },
  };
  draw("scatter", [dots], layout, (index) => onSelect(rules[index]));
}
