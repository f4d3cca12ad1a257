"""Runs one invocation as Lambda's Python runtime would: the event is on stdin, and the code is the working folder."""
import importlib
import json
import os
import sys
import types

sys.path.insert(0, os.getcwd())
module, name = os.environ["_HANDLER"].rsplit(".", 1)
getattr(importlib.import_module(module), name)(json.load(sys.stdin), types.SimpleNamespace(log_stream_name="stream"))
