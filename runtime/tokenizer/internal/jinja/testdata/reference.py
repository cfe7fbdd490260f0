"""Renders each template on standard input with each set of variables, as transformers does. A failure is null."""

import json
import sys
from typing import Any

sys.modules["torch"] = None  # type: ignore[assignment]  # it is not needed, and slow to import


def render(source: str, variables: dict[str, Any]) -> str | None:
    from transformers.utils.chat_template_utils import _compile_jinja_template

    try:
        return str(_compile_jinja_template(source).render(**variables))
    except Exception:
        return None


job = json.load(sys.stdin)
json.dump([[render(source, variables) for variables in job["Variables"]] for source in job["Templates"]], sys.stdout)
