"""Walking the dashboard's numbers in a browser: the list that each opens, and what the commands say."""

import io
import json
from contextlib import redirect_stdout
from functools import cache
from unittest.mock import patch
from urllib.parse import parse_qsl, urlsplit

from typer.main import get_command

from iselwatch.main import app

# Each link whose text is a count, with the rows of every page of the list that it opens.
_WALK = """async () => {
  async function open(address) {
    const response = await fetch(address);
    if (!response.ok) return { address, rows: `status ${response.status}` };
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const next = page.querySelector("a[rel=next]")?.getAttribute("href");
    const rows = page.querySelectorAll("main tbody tr").length + (next ? (await open(next)).rows : 0);
    return { address: response.url, rows };
  }
  const text = (link) => (link.querySelector(".total, b") ?? link).textContent.trim();
  const count = (a) => !a.querySelector("code") && text(a).match(/^(?:All )?([\\d,]+)(?: [a-z ]+)?$/);
  const links = [...document.querySelectorAll("main a")].filter(count);
  const lists = new Map();
  return Promise.all(links.map(async (link) => {
    const address = link.getAttribute("href");
    if (!lists.has(address)) lists.set(address, open(address));
    return { shown: Number(count(link)[1].replaceAll(",", "")), ...(await lists.get(address)) };
  }));
}"""
_COUNTS_WITHOUT_A_LINK = """() => [...document.querySelectorAll("table")].flatMap((table) => {
  const names = [...table.tHead?.rows[0].cells ?? []].map((cell) => cell.textContent.trim());
  return [...table.tBodies[0]?.rows ?? []].flatMap((row) => [...row.cells]
    .filter((cell) => /^[1-9][\\d,]*$/.test(cell.textContent.trim()) && !cell.querySelector("a"))
    .map((cell) => names[cell.cellIndex]));
})"""


def numbers_on(page):
    """Each has `shown`, and the `address` and the `rows` of its list."""
    return page.evaluate(_WALK)


def columns_without_links(page):
    return set(page.evaluate(_COUNTS_WITHOUT_A_LINK))


class Commands:
    """There are dozens, so they run in this process and share one connection."""

    def __init__(self, backend):
        self._backend, self._command = backend, get_command(app)
        self.ask = cache(self._ask)

    def length_of(self, address):
        """How long the list at this address is, by the command that answers the same question."""
        parts = urlsplit(address)
        asked = dict(parse_qsl(parts.query, keep_blank_values=True))

        def flags(*names):
            return [f"--{name}={asked[name]}" for name in names if name in asked]

        series = flags("corpus", "branch", "selector", "target")
        column, version = asked.get("outcome", "functions"), asked.get("version")
        match parts.path.split("/")[1:]:
            case ["comparisons", comparison, "changes"]:
                return len(self.ask("changes", comparison, *flags("change", "target", "signature")))
            case ["runs", run, "functions"] if "signature" in asked:
                return len(self.ask("results", run, *flags("signature", "target")))
            case ["runs", run, "functions"]:
                rows = self.ask("stats", "targets", run)["rows"]
                count = sum(row[column] for row in rows if asked.get("target") in (None, row["target"]))
                if column == "failed":
                    assert len(self.ask("results", run, "--failed", *flags("target"))) == count
                return count
            case ["functions"] if "signature" in asked and version:
                rows = self.ask("history", asked["signature"], *series)["rows"]
                return sum(row["functions"] for row in rows if row["version"] == version)
            case ["functions"] if "signature" in asked:
                rows = self.ask("history", *series)["rows"]
                return sum(row["functions"] for row in rows if row["signature"] == asked["signature"])
            case ["functions"]:
                rows = self.ask("trend", *series)["rows"]
                return sum(row[column] for row in rows if row["version"] == version)
            case ["signatures"]:
                when = {"new": "first_seen", "returned": "came_back", "fixed": "fixed", "changed": "changed"}
                return sum(
                    row.get(when.get(row["status"])) == asked["changed_in"]
                    for row in self.ask("history", *series)["rows"]
                    if asked.get("status") in (None, row["status"])
                    and asked.get("outcome") in (None, row["outcome"])
                )
        raise AssertionError(f"no command is known to answer {address}")

    def _ask(self, *words):
        with (
            patch("iselwatch.backend.connect", return_value=self._backend),
            patch("iselwatch_services.logs.log_as_command"),
            redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)) as printed,
        ):
            self._command.main([*words, "--format=json"], standalone_mode=False)
        return json.loads(printed.buffer.getvalue())
