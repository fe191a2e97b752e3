"""A Sphinx extension, named in `_config.yml`, that removes what the theme adds and the book cannot use."""

from typing import Any


def _drop_thebe(app: Any, page: str, template: str, context: dict[str, Any], doctree: Any) -> None:
    # Thebe would need a server, and its unused script throws an error on every page.
    def unrelated(asset: Any) -> bool:
        return "thebe" not in f"{asset.filename} {asset.attributes.get('body', '')}".lower()

    for kind in ("script_files", "css_files"):
        context[kind][:] = filter(unrelated, context[kind])


def setup(app: Any) -> dict[str, bool]:
    """Register the hook, to run after those that add scripts."""
    app.connect("html-page-context", _drop_thebe, priority=900)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
