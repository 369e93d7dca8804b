"""The page of a sweep's grid."""

import html
import re

from fastapi.testclient import TestClient

from iselwatch_dashboards.site import add_pages
from iselwatch_services.api.app import create_app
from iselwatch_services.fleet.context import Context
from iselwatch_services.operations import Service
from iselwatch_services.settings import Settings
from iselwatch_services.store.upgrade import open_database
from iselwatch_testing.forked import ForkedIselwatch
from iselwatch_testing.programs import need
from iselwatch_testing.sweeps import small_sweep


def test_from_a_run_through_its_grid_to_a_function(tmp_path, sqlite_url):
    corpus = small_sweep(tmp_path / "sweep.ll", "sdiv__(i32|i128|v4i32|i32__by_7)|fptrunc_round__f32")
    ForkedIselwatch(db=sqlite_url)("run", corpus, "--engine", need("llc-22"), "--target", "aarch64", "-j1")
    settings = Settings(db=sqlite_url, anonymous_read=True)
    app = create_app(Service(Context(open_database(sqlite_url), settings)))
    add_pages(app)
    with TestClient(app) as http:

        def cells(**filters):
            page = http.get("/runs/1/support", params=filters).raise_for_status().text
            return {
                title: html.unescape(link) for link, title in re.findall(r'href="(\S+)" title="(.*?)"', page)
            }

        assert http.get("/runs/2/support").status_code == 404
        assert 'href="/runs/1/support"' in http.get("/runs/1").text
        found = cells()
        assert list(found) == [
            "fptrunc.round f32: fails, Cannot select: f16 = fptrunc_round (f32, i32)",
            "sdiv i32: native, 2 instructions",
            "sdiv i128: library call, __divti3",
        ]
        assert "fptrunc.round" in http.get(next(iter(found.values()))).text
        assert list(cells(only="fails")) == list(found)[:1]
        assert [title.split(":")[0] for title in cells(operation="sdiv")] == [
            "sdiv i32",
            "sdiv i128",
            "sdiv i32 by_7",
        ]
        assert [title.split(",")[0] for title in cells(shape="integer vector")] == ["sdiv v4i32: expanded"]
        assert "aarch64,sdiv,i128,,library call" in http.get("/reports/support.csv?run=1").text
