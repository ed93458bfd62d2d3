from runyard.cli.api import Api
from runyard.cli.terminal import note, print_json, print_table


def list_templates(api: Api, *, as_json: bool) -> None:
    listing = api.listing("/templates")
    if as_json:
        print_json(listing)
        return
    keys = ("slug", "tab", "category", "hardware", "title")
    print_table([key.upper() for key in keys], ([each[key] for key in keys] for each in listing["results"]))
    note("To launch one: runyard launch store:SLUG", "dim")
