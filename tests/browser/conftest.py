from tests.support.browser import browser, page, page_errors, signed_in

__all__ = ["browser", "page", "page_errors", "signed_in"]
