package wire

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"

	"github.com/aws/smithy-go/encoding/cbor"
)

// Error is a refusal as an AWS service words it.
type Error struct {
	Status  int
	Code    string
	Message string
	Legacy  string // the code that SQS sends as well, from its days on the query protocol
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Write sends the error in the given protocol's form.
func (e *Error) Write(w http.ResponseWriter, p Protocol) {
	blame := "Sender"
	if e.Status >= 500 {
		blame = "Receiver"
	}
	fields := fmt.Sprintf("<Code>%s</Code><Message>%s</Message>", e.Code, html.EscapeString(e.Message))
	kind, body := "text/xml", ""
	switch p {
	case S3:
		body = "<Error>" + fields + "</Error>"
	case EC2:
		body = "<Response><Errors><Error>" + fields + "</Error></Errors></Response>"
	case Query, RESTXML:
		body = "<ErrorResponse><Error><Type>" + blame + "</Type>" + fields + "</Error></ErrorResponse>"
	case CBOR:
		w.Header().Set("Smithy-Protocol", "rpc-v2-cbor")
		kind = "application/cbor"
		body = string(cbor.Encode(cbor.Map{"__type": cbor.String(e.Code), "message": cbor.String(e.Message)}))
	case JSON, RESTJSON:
		w.Header().Set("X-Amzn-Errortype", e.Code)
		if e.Legacy != "" {
			w.Header().Set("X-Amzn-Query-Error", e.Legacy+";"+blame)
		}
		// Services differ in how they spell the message's key.
		b, _ := json.Marshal(map[string]string{"__type": e.Code, "message": e.Message, "Message": e.Message})
		kind, body = "application/json", string(b)
	}
	w.Header().Set("Content-Type", kind)
	w.WriteHeader(e.Status)
	_, _ = io.WriteString(w, body)
}
