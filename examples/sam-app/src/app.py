import json

import notes


def read(event, _context):
    text = notes.get(event["pathParameters"]["id"])
    if text is None:
        return {"statusCode": 404, "body": json.dumps({"error": "no such note"})}
    return {"statusCode": 200, "body": json.dumps({"text": text})}


def write(event, _context):
    if "Records" not in event:  # the schedule
        notes.put("heartbeat", event["time"])
        return
    for record in event["Records"]:
        notes.put(record["messageId"], record["body"])
