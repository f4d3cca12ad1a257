"""The notes table, shared by both functions through a layer."""

import os

import boto3

_table = boto3.resource("dynamodb").Table(os.environ["TABLE"])


def get(note_id):
    return _table.get_item(Key={"id": note_id}).get("Item", {}).get("text")


def put(note_id, text):
    _table.put_item(Item={"id": note_id, "text": text})
