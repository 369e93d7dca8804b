"use strict";
try {
  if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme; // the dashboard's switch
} catch {
  // A sandboxed frame has no storage, and follows the system.
}
const trace = JSON.parse(document.getElementById("trace").textContent);
const details = document.getElementById("details");

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function list(title, items) {
  if (!items.length) return [];
  add(details, "h3", title);
  const parent = add(details, "ol");
  return items.map((text) => add(parent, "li", text));
}

// `classOf(node, block)` gives the class for a node, or nothing.
function highlight(classOf, line) {
  for (const old of document.querySelectorAll(".chosen, .related")) old.classList.remove("chosen", "related");
  document.querySelector(`[data-ir="${line}"]`)?.classList.add("chosen");
  for (const column of document.querySelectorAll("[data-phase]")) {
    const block = trace.blocks[column.closest("[data-block]").dataset.block];
    const classes = new Map(block.phases[column.dataset.phase].nodes.map((n) => [n.id, classOf(n, block)]));
    for (const element of column.querySelectorAll("[data-node]")) {
      const name = classes.get(element.dataset.node);
      if (name) element.classList.add(name);
    }
    for (const path of column.querySelectorAll("path")) {
      if (path.dataset.ends.split(" ").some((id) => classes.get(id) === "chosen")) path.classList.add("related");
    }
  }
}

function chooseNode(block, node) {
  highlight((other, itsBlock) => {
    if (itsBlock !== block) return null;
    if (other.id === node.id) return "chosen";
    return node.ancestors.includes(other.id) || other.ancestors.includes(node.id) ? "related" : null;
  }, node.ir);
  document.querySelector("#ir .chosen")?.scrollIntoView({ block: "nearest" });
  details.replaceChildren();
  add(details, "h2", "Node");
  add(details, "p", `${node.id}: ${node.text}`, "code");
  list("Made by", node.history.length ? node.history : [node.made_by]);
  if (node.ir !== null) list("For the instruction", [trace.ir[node.ir].trim()]);
  const tried = [node.id, node.ancestors[0]].find((id) => Object.hasOwn(block.attempts, id));
  const attempts = block.attempts[tried] ?? [];
  list(`The matcher's attempts on ${tried}`, attempts.map((a) => `${a.location} ${a.pattern}`)).forEach(
    (item, index) => {
      const reason = attempts[index].reason;
      add(item, "div", reason || "matches", reason ? "faint" : "matches");
    },
  );
}

function chooseLine(line) {
  highlight((node) => (node.ir === line ? "related" : null), line);
  details.replaceChildren();
  add(details, "h2", "Instruction");
  add(details, "p", trace.ir[line].trim(), "code");
  for (const [index, block] of trace.blocks.entries()) {
    if (!block.phases.some((phase) => phase.nodes.some((node) => node.ir === line))) continue;
    document.querySelector(`[data-block="${index}"]`).open = true;
    const last = block.phases.at(-1);
    const nodes = last.nodes.filter((node) => node.ir === line);
    list(`After ${last.name}, in ${block.name}`, nodes.map((node) => `${node.id}: ${node.text}`));
  }
  document.querySelector("main .related")?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

document.addEventListener("click", (event) => {
  const element = event.target.closest("[data-node], [data-ir]");
  if (!element) return;
  if (element.dataset.ir) return chooseLine(Number(element.dataset.ir));
  const block = trace.blocks[element.closest("[data-block]").dataset.block];
  const phase = block.phases[element.closest("[data-phase]").dataset.phase];
  chooseNode(block, phase.nodes.find((node) => node.id === element.dataset.node));
});
