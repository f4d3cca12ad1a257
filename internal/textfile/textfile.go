// Package textfile is the one place where a user's file becomes text.
package textfile

import (
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text as UTF-8, as Decode does.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Decode(data)
}

// Decode returns data as UTF-8 with no byte order mark. A mark selects UTF-8 or UTF-16. Without
// one the bytes are returned as they are, so that a parser can name the line of any that is not UTF-8.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}
