"""The launch form of the template `digits`, as a browser without JavaScript sees it."""

import html
import re
from html.parser import HTMLParser

ADDRESS = "/p/acme/vision/store/digits/launch"


class Page(HTMLParser):
    """`values` is what its form would send."""

    def __init__(self, response):
        super().__init__()
        self.response, self.text, self.values, self.ids, self.open = response, response.text, {}, {}, None
        self.feed(self.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag in ("input", "select", "textarea"):
            self.name, self.open = given["name"], tag
            self.ids[self.name] = given.get("id")
        if tag == "input" and (given["type"] != "checkbox" or "checked" in given):
            self.values[self.name] = given.get("value", "")
        elif tag == "option" and ("selected" in given or self.name not in self.values):
            self.values[self.name] = given["value"]

    def handle_data(self, data):
        if self.open == "textarea":
            self.values[self.name], self.open = data.removeprefix("\n"), None

    def send(self, changes=None, **more):
        values = {**self.values, **(changes or {}), **more}
        with_crlf = {name: re.sub(r"\r?\n", "\r\n", value) for name, value in values.items()}
        return Page(self.response.client.post(ADDRESS, with_crlf))

    def error(self, name):
        return html.unescape(re.search(f'id="{self.ids[name]}-error">(.*?)</div>', self.text)[1])
