// The table of rules: sorted by any column, a page at a time.

const PAGE_ROWS = 12;
const ASCENDING_FIRST = ["left", "right", "p_adjusted"];

class RuleTable {
  constructor(onSelect) {
    this.onSelect = onSelect;
    this.headers = [...document.querySelectorAll("#rules th[data-sort]")];
    this.sort = data.sort;
    this.ascending = ASCENDING_FIRST.includes(data.sort);
    for (const header of this.headers) header.onclick = () => this.sortBy(header.dataset.sort);
    byId("previous").onclick = () => this.turnTo(this.page - 1);
    byId("next").onclick = () => this.turnTo(this.page + 1);
  }

  sortBy(key) {
    this.ascending = key === this.sort ? !this.ascending : ASCENDING_FIRST.includes(key);
    this.sort = key;
    this.show(this.given);
  }

  show(rules) {
    const key = this.sort;
    const sign = this.ascending ? 1 : -1;
    const compare = key === "left" || key === "right" ? new Intl.Collator().compare : (a, b) => a - b;
    this.given = rules;
    this.rules = key in data.rules[0] ? [...rules].sort((a, b) => sign * compare(a[key], b[key])) : rules;
    for (const header of this.headers) {
      header.ariaSort = header.dataset.sort !== key ? null : this.ascending ? "ascending" : "descending";
    }
    this.turnTo(0);
  }

  select(rule) {
    this.selected = rule;
    this.turnTo(Math.max(0, Math.floor(this.rules.indexOf(rule) / PAGE_ROWS)));
  }

  turnTo(page) {
    this.page = page;
    const start = page * PAGE_ROWS;
    const shown = this.rules.slice(start, start + PAGE_ROWS);
    document.querySelector("#rules tbody").replaceChildren(...shown.map((rule) => this.row(rule)));
    byId("range").textContent = shown.length
      ? `${number(start + 1)}–${number(start + shown.length)} of ${number(this.rules.length)}`
      : "No rule matches.";
    byId("previous").disabled = page === 0;
    byId("next").disabled = start + PAGE_ROWS >= this.rules.length;
  }

  row(rule) {
    const chips = (kind, texts) => element("td", "text", ...texts.map((text) => element("span", kind, text)));
    const p = rule.p_adjusted < 0.001 ? "< 0.001" : rule.p_adjusted.toFixed(3);
    const figures = [number(rule.count), percent(rule.support), percent(rule.confidence), ratio(rule.lift), p];
    const chance = rule.lift > 1 && rule.p_adjusted > data.significance ? ["could be chance"] : [];
    const row = element(
      "tr",
      rule === this.selected ? "selected" : "",
      chips("item", namesOf(rule.antecedents)),
      chips("item", namesOf(rule.consequents)),
      ...figures.map((text) => element("td", "", text)),
      chips("caution", [...(rule.cautions ?? []), ...chance]),
    );
    row.onclick = () => this.onSelect(rule);
    return row;
  }
}
