// Package projectfile reads the settings that a CDK project or a SAM project keeps in its own files.
package projectfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/unfold/unfold/internal/textfile"
)

// position returns "path:line:column" for an offset in a file's text.
func position(path string, text []byte, offset int) string {
	before := text[:max(0, min(offset, len(text)))]
	return fmt.Sprintf("%s:%d:%d", path, bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n'))
}

func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return decodeText(path, data)
}

// decodeText refuses a file in another encoding, whose letters a JSON parser would silently replace.
func decodeText(path string, data []byte) ([]byte, error) {
	text, err := textfile.Decode(data)
	for offset := 0; err == nil && offset < len(text); {
		r, size := utf8.DecodeRune(text[offset:])
		if r == 0 || (r == utf8.RuneError && size == 1) {
			return nil, fmt.Errorf("%s: this is not UTF-8 text; save the file as UTF-8", position(path, text, offset))
		}
		offset += size
	}
	return text, err
}

// ReadJSON decodes a file, and words a fault with its line and column.
func ReadJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return DecodeJSON(path, data, into)
}

// DecodeJSON is [ReadJSON] for a file that has been read already.
func DecodeJSON(path string, data []byte, into any) error {
	text, err := decodeText(path, data)
	if err != nil {
		return err
	}
	if err = json.Unmarshal(text, into); err == nil {
		return nil
	}
	var offset int64
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
		err = withCause(err, text, int(offset)-1)
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset = mismatch.Offset
		err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(mismatch.Field, "the document"), mismatch.Value)
	}
	return fmt.Errorf("%s: %w", position(path, text, int(offset)-1), err)
}

// withCause adds to a syntax error at an offset its usual cause, where the parser's own words would not show that.
func withCause(err error, text []byte, offset int) error {
	offset = max(0, min(offset, len(text)))
	rest := string(text[offset:])
	first, _ := utf8.DecodeRuneInString(rest)
	afterComma := bytes.HasSuffix(bytes.TrimSpace(text[:offset]), []byte(","))
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return errors.New("the file is empty")
	case textfile.HasNoBreak(string(first)):
		return errors.New(textfile.NoBreakAdvice)
	case textfile.IsFence(rest):
		return errors.New(textfile.FenceAdvice)
	case strings.HasPrefix(rest, "\r") && !strings.HasPrefix(rest, "\r\n"):
		return errors.New("the line ends in a carriage return alone; save the file with LF or CRLF")
	case strings.HasPrefix(rest, "//") || strings.HasPrefix(rest, "/*"):
		return fmt.Errorf("%w; this format has no such comments", err)
	case afterComma && strings.IndexAny(rest, "}]") == 0:
		return fmt.Errorf("%w; remove the comma before it", err)
	}
	return err
}
