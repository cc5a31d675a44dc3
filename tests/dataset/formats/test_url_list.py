from pathlib import Path

import pandas as pd
import pytest

from ipd_cli.dataset.formats.url_list import read_url_list
from ipd_cli.dataset.recipes import load_recipe
from ipd_cli.errors import IpdError
from tests.helpers import write

A, B = "http://a.example/1,2.jpg", "https://b.example/2.jpg?x=1"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("urls.txt", f"\ufeff# gala\r\n{A}\r\n\r\n {B} \r\n{A}"),
        ("urls.csv", f'caption,URL\nhi,"{A}"\n,{B}'),
        ("urls.tsv", f"url\tcaption\n{A}\thi\n{B}\t"),
        ("urls.csv", f'url\n"{A}"\n{B}'),
        ("urls.jsonl", f'{{"url": "{A}", "n": null}}\n\n{{"URL": "{B}"}}\n'),
    ],
)
def test_lists_as_people_bring_them(name, text):
    assert list(read_url_list(write(name, text)).photos) == [A, B]


def test_parquet_with_labels():
    columns = {"url": [A, B], "x": [0.5, None], "y": [0.25, None], "important": [1, 0]}
    pd.DataFrame(columns).to_parquet("urls.parquet")
    photos = read_url_list(Path("urls.parquet")).photos
    assert [label.boxes.tolist() for label in photos.values()] == [[[0.5, 0.25, 0.5, 0.25]], []]


def test_a_table_without_a_url_column_is_refused():
    with pytest.raises(IpdError, match="column named url"):
        read_url_list(write("urls.csv", f"id,link\n1,{B}"))


def test_the_packaged_list():
    photos = read_url_list(load_recipe("coco-events", {}).urls).photos.values()
    leads = [len(label.boxes) for label in photos if label.leads_only]
    assert all(
        "/val2017/" in url for url in read_url_list(load_recipe("coco-events", {}).urls).photos
    )
    assert (len(photos), len(leads), leads.count(0), sum(leads)) == (1375, 1354, 421, 1180)


def test_a_parquet_table_whose_index_is_the_url():
    pd.DataFrame({"url": ["http://a/1.jpg"], "n": [1]}).set_index("url").to_parquet("a.parquet")
    assert list(read_url_list(Path("a.parquet")).photos) == ["http://a/1.jpg"]
