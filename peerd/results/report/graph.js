// The strongest rules as a graph of items and rules, laid out in pixels.

const GRAPH_ITEMS = 20;
const GRAPH_RULES = 22;
const LABEL_LETTERS = 18;

// The strongest rules are mostly variations on a few items, so a rule is drawn only if it links something new.
function rulesToDraw(rules) {
  const groups = new Map();
  const chosen = [];
  const bySize = (a, b) => a.antecedents.length + a.consequents.length - b.antecedents.length - b.consequents.length;
  const short = rules.filter((rule) => rule.antecedents.length <= 2 && rule.consequents.length === 1);
  for (const rule of short.length >= GRAPH_RULES ? short : [...rules].sort(bySize)) {
    const items = [...rule.antecedents, ...rule.consequents];
    const added = items.filter((item) => !groups.has(item));
    const linked = new Set(items.map((item) => groups.get(item) ?? item));
    const fits = !chosen.length || groups.size + added.length <= GRAPH_ITEMS;
    if (fits && chosen.length < GRAPH_RULES && (linked.size > 1 || rules.length <= GRAPH_RULES)) {
      for (const [item, group] of groups) if (linked.has(group)) groups.set(item, items[0]);
      for (const item of items) groups.set(item, items[0]);
      chosen.push(rule);
    }
  }
  return { chosen, groups };
}

function wrapped(name) {
  const lines = [];
  for (const word of clipped(name, 3 * LABEL_LETTERS - 6).split(/\s+/)) {
    if (lines.length && lines.at(-1).length + word.length < LABEL_LETTERS) lines.push(`${lines.pop()} ${word}`);
    else lines.push(clipped(word, LABEL_LETTERS + 4));
  }
  return lines;
}

function itemNode(name, group) {
  const lines = wrapped(name);
  const pen = Object.assign(document.createElement("canvas").getContext("2d"), { font: "10px system-ui, sans-serif" });
  const width = Math.max(...lines.map((line) => pen.measureText(line).width));
  return { group, text: lines.map(label).join("<br>"), halfWidth: width / 2 + 5, halfHeight: 6.5 * lines.length + 4 };
}

// Links pull, near nodes push, and at the end boxes that still overlap are moved apart. Nothing is random.
function layOut(nodes, links, width, height) {
  const groups = [...new Set(nodes.map((node) => node.group))];
  const columns = Math.ceil(Math.sqrt((groups.length * width) / height / 1.5));
  const rows = Math.ceil(groups.length / columns);
  nodes.forEach((node, index) => {
    const place = groups.indexOf(node.group);
    node.x = (((place % columns) + 0.5) * width) / columns + 30 * Math.cos(2.4 * index);
    node.y = ((Math.floor(place / columns) + 0.5) * height) / rows + 30 * Math.sin(2.4 * index);
  });
  const reach = Math.min(110, 0.62 * Math.sqrt((width * height) / nodes.length));
  const push = (a, b, dx, dy) => {
    a.x += dx, a.y += dy, b.x -= dx, b.y -= dy;
  };
  for (let step = 0; step < 700; step++) {
    const heat = Math.max(0, 1 - step / 620);
    for (const [a, b] of links) {
      const stretch = 0.25 * heat * (1 - (0.6 * reach) / (Math.hypot(b.x - a.x, b.y - a.y) + 1));
      push(a, b, stretch * (b.x - a.x), stretch * (b.y - a.y));
    }
    nodes.forEach((a, index) => {
      for (const b of nodes.slice(index + 1)) {
        const [dx, dy] = [a.x - b.x, a.y - b.y];
        const distance = Math.hypot(dx / 1.4, dy) + 1;
        const force = heat * Math.min(0.5, (0.045 * reach ** 3) / distance ** 3) * (distance < 3 * reach);
        push(a, b, force * dx, force * dy);
        const overX = a.halfWidth + b.halfWidth + 14 - Math.abs(dx);
        const overY = a.halfHeight + b.halfHeight + 12 - Math.abs(dy);
        if (step > 300 && overX > 0 && overY > 0) {
          if (overX < overY) push(a, b, (Math.sign(dx) || 1) * overX * 0.5, 0);
          else push(a, b, 0, (Math.sign(dy) || 1) * overY * 0.5);
        }
      }
    });
    for (const node of nodes) {
      node.x += 0.008 * heat * (width / 2 - node.x);
      node.y += 0.015 * heat * (height / 2 - node.y);
      node.x = Math.max(node.halfWidth + 2, Math.min(width - node.halfWidth - 2, node.x));
      node.y = Math.max(node.halfHeight + 2, Math.min(height - node.halfHeight - 2, node.y));
    }
  }
}

function arrow(from, to) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const toEdge = (node) => Math.hypot(dx, dy) * Math.min(node.halfWidth / Math.abs(dx), node.halfHeight / Math.abs(dy));
  return {
    ax: from.x, ay: from.y, axref: "x", ayref: "y", x: to.x, y: to.y, text: "",
    startstandoff: toEdge(from), standoff: toEdge(to), arrowhead: 2, arrowwidth: 1.2, arrowcolor: "#94a3b1",
  };
}

function drawGraph(rules, onSelect) {
  const { chosen, groups } = rulesToDraw(rules);
  const items = new Map([...groups].map(([item, group]) => [item, itemNode(data.names[item], group)]));
  const dots = chosen.map((rule) => ({ group: groups.get(rule.antecedents[0]), halfWidth: 7, halfHeight: 7 }));
  const links = chosen.flatMap((rule, index) => [
    ...rule.antecedents.map((item) => [items.get(item), dots[index]]),
    ...rule.consequents.map((item) => [dots[index], items.get(item)]),
  ]);
  const { clientWidth: width, clientHeight: height } = byId("graph");
  layOut([...items.values(), ...dots], links, width, height);

  const trace = {
    mode: "markers",
    x: dots.map((dot) => dot.x),
    y: dots.map((dot) => dot.y),
    text: chosen.map(tooltip),
    hoverinfo: "text",
    marker: { ...LIFT_COLOURS, color: chosen.map((rule) => rule.lift), size: 14 },
  };
  const boxes = [...items.values()].map(({ x, y, text }) => ({
    x, y, text, showarrow: false, bgcolor: "#e8eef5", borderpad: 3, font: { size: 10, color: "#1b2733" },
  }));
  const layout = {
    margin: { t: 0, r: 0, b: 0, l: 0 },
    xaxis: { visible: false, fixedrange: true, range: [0, width] },
    yaxis: { visible: false, fixedrange: true, range: [height, 0] },
    annotations: [...links.map(([from, to]) => arrow(from, to)), ...boxes],
  };
  draw("graph", [trace], layout, (index) => onSelect(chosen[index]));
}
