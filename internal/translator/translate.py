"""Runs AWS's SAM translator on the request on stdin, and writes the template to stdout.

With the argument "version" it writes only the translator's version, which is quick.
"""
import sys

# The working folder is the user's project, not a place to import from.
sys.path = [path for path in sys.path if path]

MISSING = 3
REFUSED = 4


class NoPolicies:
    """Leaves the translator to its bundled names of managed policies, so that it never calls IAM."""

    def load(self) -> "dict[str, str]":
        return {}


def translate() -> int:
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
        return MISSING
    try:
        result = transform(request["template"], request["parameters"], NoPolicies())
    except InvalidDocumentException as error:
        reason = " ".join([error.message] + [cause.message for cause in error.causes])
        sys.stdout.buffer.write(reason.encode("utf-8"))
        return REFUSED
    json.dump(result, sys.stdout)
    return 0


def version() -> int:
    try:
        import samtranslator
    except ImportError:
        return MISSING
    sys.stdout.write(samtranslator.__version__)
    return 0


sys.exit(version() if sys.argv[1:] == ["version"] else translate())
