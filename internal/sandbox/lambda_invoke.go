package sandbox

// Invocation is a call of a Lambda function.
type Invocation struct {
	Name, ARN        string
	Account, Region  string
	Runtime, Handler string
	Environment      map[string]string
	Code             []byte // the zip; nil for an image, or if its S3 object has since been deleted
	Payload          []byte
	Async            bool // the caller is not waiting, and the result is dropped
}
