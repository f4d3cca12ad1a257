package sandbox

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strconv"
)

// logEventKind holds the entries of all groups, by group, time and order of arrival. A function's
// entries need no group: making one, as Lambda does, would leave it behind after a destroy.
const logEventKind = "Logs::Event"

// logPageSize is far below AWS's, so that callers meet pages.
const logPageSize = 100

func logEventKey(group string, millis int64) string { return fmt.Sprintf("%s %015d", group, millis) }

func (c *call) addLogEvent(group, stream string, millis int64, message string) {
	id := strconv.Itoa(c.next(logEventKind))
	c.table(logEventKind).add(fmt.Sprintf("%s %012s", logEventKey(group, millis), id), "", doc{
		"eventId": id, "logStreamName": stream, "timestamp": millis, "ingestionTime": c.now.UnixMilli(), "message": message,
	}, nil)
}

func putLogEvents(c *call, group *record) (doc, error) {
	for _, e := range c.in.docs("logEvents") {
		millis, _ := strconv.ParseInt(e.str("timestamp"), 10, 64)
		c.addLogEvent(group.Name, c.in.str("logStreamName"), millis, e.str("message"))
	}
	return nil, nil
}

func filterLogEvents(c *call) (doc, error) {
	if rest := c.in.without("logGroupName", "startTime", "nextToken", "limit"); len(rest) > 0 {
		return nil, c.unsupported("FilterLogEvents with more than a group's name and a start time")
	}
	group := c.in.str("logGroupName")
	events := c.table(logEventKind)
	if !c.table(logGroupKind).has(group) && events.first(group+" ") == nil {
		return nil, fail(400, "ResourceNotFoundException", "The specified log group does not exist.")
	}
	start, _ := strconv.ParseInt(c.in.str("startTime"), 10, 64)
	token := cmp.Or(c.in.str("nextToken"), base64.RawURLEncoding.EncodeToString([]byte(logEventKey(group, max(start, 0)))))
	list, next := events.page(group+" ", token, min(cmp.Or(c.in.num("limit"), logPageSize), logPageSize), func(e *record) doc { return e.Attrs })
	return doc{"events": list, "nextToken": next}, nil
}
