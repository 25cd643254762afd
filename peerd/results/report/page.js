// Ties the views together: the search filters them all, and a click in any selects a rule.

const TYPING_PAUSE_MS = 200;

for (const rule of data.rules) {
  rule.left = namesOf(rule.antecedents).join(" + ");
  rule.right = namesOf(rule.consequents).join(" + ");
  rule.words = `${rule.left} ${rule.right}`.toLowerCase();
}

const table = new RuleTable(select);

function select(rule) {
  table.select(rule);
  byId("reading").textContent = rule
    ? `Of the baskets with ${rule.left}, ${percent(rule.confidence)} also have ${rule.right}, against ` +
      `${percent(rule.confidence / rule.lift)} of all baskets. Click a rule to select it, or a heading to sort.`
    : "";
  if (rule && data.sites.length) drawSites(rule);
}

let pendingCharts;

function applyFilters(pause) {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const flaggedOnly = byId("flagged")?.checked;
  const rules = data.rules.filter(
    (rule) => words.every((word) => rule.words.includes(word)) && (!flaggedOnly || rule.cautions.length),
  );
  table.show(rules);
  select(table.rules[0]);
  clearTimeout(pendingCharts);
  pendingCharts = setTimeout(() => {
    drawGraph(rules, select);
    drawScatter(rules, select);
  }, pause);
}

byId("search").oninput = () => applyFilters(TYPING_PAUSE_MS);
byId("flagged")?.addEventListener("change", () => applyFilters(0));
applyFilters(0);
