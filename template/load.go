package template

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Limits on a template, before and after its macros are expanded. All are well
// above CloudFormation's own.
const (
	MaxBytes     = 10 << 20 // of a file, as UTF-8
	MaxResources = 10_000
	MaxDepth     = 256 // levels of nesting
)

// Load reads a JSON or YAML file. Its error is a [Diagnostics].
func Load(path string) (*Node, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

func readFile(path string) ([]byte, error) {
	var data bytes.Buffer
	f, err := os.Open(path)
	if err == nil {
		defer func() { _ = f.Close() }()
		_, err = data.ReadFrom(io.LimitReader(f, maxEncodedBytes+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, errorAt(Pos{File: path}, "cannot read the file: %v", err)
	}
	return data.Bytes(), nil
}

// Parse reads JSON or YAML, telling them apart by content. file is only used in
// positions. Its error is a [Diagnostics].
func Parse(file string, data []byte) (*Node, error) {
	text, err := decodeText(file, data)
	if err != nil {
		return nil, err
	}
	return parseText(file, text)
}

func parseText(file, text string) (*Node, error) {
	body := strings.TrimLeft(text, " \t\n")
	if rest, ok := strings.CutPrefix(body, "---"); ok && looksLikeJSON(strings.TrimLeft(rest, " \t\n")) {
		// YAML would refuse JSON's tabs and surrogate pairs.
		if n, err := parseJSON(file, strings.Replace(text, "---", "   ", 1)); err == nil {
			return n, nil
		}
	}
	if looksLikeJSON(body) {
		// Broken JSON is often valid YAML with another meaning, so there is no second try.
		return parseJSON(file, text)
	}
	return parseYAML(file, text)
}

// looksLikeJSON tells JSON from YAML's flow style by the first key or item.
func looksLikeJSON(text string) bool {
	if strings.HasPrefix(text, "//") || strings.HasPrefix(text, "/*") {
		return true
	}
	inner := strings.TrimLeft(text, "{[ \t\n")
	return inner != text && (inner == "" || strings.ContainsRune(`"}]/`, rune(inner[0])))
}

// maxEncodedBytes allows for UTF-16, which doubles ASCII.
const maxEncodedBytes = 2*MaxBytes + 2

// decodeText returns UTF-8 with no byte order mark and \n for every line end.
func decodeText(file string, data []byte) (string, error) {
	if enc := detectEncoding(data); enc != nil && len(data) <= maxEncodedBytes {
		var err error
		if data, err = enc.NewDecoder().Bytes(data); err != nil {
			return "", errorAt(Pos{File: file}, "cannot decode the file: %v", err)
		}
	}
	if len(data) > MaxBytes {
		return "", errorAt(Pos{File: file}, "the file is larger than the limit of %d MiB", MaxBytes>>20)
	}
	text := strings.TrimLeft(string(data), "\uFEFF")
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	if utf8.ValidString(text) {
		return text, nil
	}
	pos := Pos{file, 1, 1}
	for {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			return "", errorAt(pos, "byte 0x%02X is not UTF-8; save the file as UTF-8", text[0])
		}
		if pos.Col++; r == '\n' {
			pos.Line, pos.Col = pos.Line+1, 1
		}
		text = text[size:]
	}
}

// detectEncoding goes by the byte order mark, or by the zeros in an ASCII first
// character. It returns nil for UTF-8.
func detectEncoding(data []byte) encoding.Encoding {
	if len(data) < 2 {
		return nil
	}
	switch start := string(data[:min(4, len(data))]); {
	case start == "\xFF\xFE\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case start == "\x00\x00\xFE\xFF":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case start[:2] == "\xFF\xFE" || start[0] != 0 && start[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case start[:2] == "\xFE\xFF" || start[0] == 0 && start[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

func tooManyResources(pos Pos) error {
	return errorAt(pos, "the template has more than the limit of %d resources", MaxResources)
}

func tooDeep(pos Pos) error {
	return errorAt(pos, "the nesting is deeper than the limit of %d levels", MaxDepth)
}

// checkDuplicates reports each key that a map holds twice.
func checkDuplicates(fields []Field, diags *Diagnostics) {
	report := func(first, again Field) {
		diags.Errorf(again.Pos, "duplicate key %q: it is on line %d and again on line %d", again.Key, first.Pos.Line, again.Pos.Line)
	}
	if len(fields) <= 8 { // most maps: cheaper than hashing
		for i, f := range fields {
			if first := (&Node{Fields: fields[:i]}).index(f.Key); first >= 0 {
				report(fields[first], f)
			}
		}
		return
	}
	seen := make(map[string]int, len(fields))
	for i, f := range fields {
		if first, ok := seen[f.Key]; ok {
			report(fields[first], f)
		} else {
			seen[f.Key] = i
		}
	}
}
