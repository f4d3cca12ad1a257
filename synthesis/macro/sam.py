"""Runs AWS's SAM translator on the request on stdin, and writes the template to stdout."""
import sys

# The working folder is the user's project, not a place to import from.
sys.path = [path for path in sys.path if path]

import json
import os

request = json.loads(sys.stdin.buffer.read().decode("utf-8"))
os.environ["AWS_DEFAULT_REGION"] = os.environ["AWS_REGION"] = request["region"]
for name in ("AWS_PROFILE", "AWS_DEFAULT_PROFILE"):
    os.environ.pop(name, None)

try:
    from samtranslator.model.exceptions import InvalidDocumentException
    from samtranslator.translator.transform import transform
except ImportError:
    sys.exit(3)


class NoPolicies:
    """Leaves the translator to its bundled names of managed policies, so that it never calls IAM."""

    def load(self):
        return {}


try:
    result = transform(request["template"], request["parameters"], NoPolicies())
except InvalidDocumentException as error:
    reason = " ".join([error.message] + [cause.message for cause in error.causes])
    sys.stdout.buffer.write(reason.encode("utf-8"))
    sys.exit(4)
json.dump(result, sys.stdout)
