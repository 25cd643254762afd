// One rule at each site, beside its pooled figures.

const CHARTED_SITES = 10;
const FEW_BASKETS = 10;

function drawSites(rule) {
  const sites = data.sites.map(({ name, baskets }, index) => {
    const [count, confidence, lift] = rule.sites[index];
    return { name, baskets, count, support: baskets ? count / baskets : null, confidence, lift };
  });
  sites.sort((a, b) => b.count - a.count || b.baskets - a.baskets);
  const rows = sites.map((site) => {
    const figures = [number(site.count), percent(site.support), percent(site.confidence), ratio(site.lift)];
    return element("tr", "", element("td", "text", site.name), ...figures.map((text) => element("td", "", text)));
  });
  document.querySelector("#site-rules tbody").replaceChildren(...rows);

  const charted = [{ ...rule, name: "All sites" }, ...sites.slice(0, CHARTED_SITES)];
  const which = sites.length > CHARTED_SITES ? ` These are the ${CHARTED_SITES} sites where it is in most baskets.` : "";
  const pale = charted.slice(1).some((site) => site.count < FEW_BASKETS) ? ` Pale: under ${FEW_BASKETS} baskets.` : "";
  byId("site-rule").replaceChildren(
    element("b", "", `${rule.left} → ${rule.right}`),
    `. Its lift is ${ratio(rule.lift)} over all sites, and ${ratio(rule.within)} within them.${which}${pale} `,
    ...rule.cautions.map((text) => element("span", "caution", text)),
  );

  const panels = [["count", "Baskets", number], ["support", "Support", percent], ["confidence", "Confidence", percent],
    ["lift", "Lift", ratio]];
  const places = charted.map((_, index) => index);
  const layout = {
    height: 50 + 27 * charted.length,
    margin: { t: 30, r: 10, b: 5, l: 10 },
    grid: { rows: 1, columns: panels.length, pattern: "coupled", xgap: 0.08 },
    yaxis: {
      ...GRID, showgrid: false, fixedrange: true, range: [charted.length - 0.5, -0.5], ticklabelstandoff: 8,
      tickvals: places, ticktext: charted.map((site) => label(clipped(site.name, 30))),
    },
    annotations: [],
  };
  const traces = panels.map(([key, title, format], panel) => {
    const axis = panel ? panel + 1 : "";
    const values = charted.map((site) => site[key] ?? 0);
    layout[`xaxis${axis}`] = { visible: false, fixedrange: true, range: [0, 1.3 * Math.max(...values)] };
    layout.annotations.push({
      text: `<b>${title}</b>`, xref: `x${axis} domain`, x: 0, xanchor: "left", yref: "paper", y: 1, yanchor: "bottom",
      showarrow: false,
    });
    return {
      type: "bar", orientation: "h", xaxis: `x${axis}`, x: values, y: places, hoverinfo: "skip",
      text: charted.map((site) => format(site[key])), textposition: "outside",
      marker: { color: charted.map((site, place) => (!place ? "#12304d" : site.count < FEW_BASKETS ? "#d3dde7" : "#5b97cb")) },
    };
  });
  byId("site-chart").style.height = `${layout.height}px`;
  draw("site-chart", traces, layout);
}
