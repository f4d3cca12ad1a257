def main(event, _context):
    return "first"
