"""Requests to addresses that members supply. `requests.send` is the one way to make them."""
