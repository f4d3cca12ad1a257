"""Answers each line of JSON on stdin with AWS's SAM translator's result, as one line."""
import json
import logging
import sys

from samtranslator.model.exceptions import InvalidDocumentException
from samtranslator.translator.transform import transform


class BundledPolicies:
    """Keeps the translator from calling IAM."""

    def load(self):
        return {}


logging.disable(logging.WARNING)  # it warns that nobody publishes its metrics

for line in sys.stdin:
    request = json.loads(line)
    try:
        reply = {"template": transform(request["template"], request["parameters"], BundledPolicies())}
    except InvalidDocumentException as error:
        reply = {"reason": " ".join(e.message for e in [error, *error.causes])}
    print(json.dumps(reply), flush=True)
