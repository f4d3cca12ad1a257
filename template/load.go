package template

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/unfold/unfold/internal/textfile"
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
// positions. Its error is a [Diagnostics]; for lesser faults see [Node.Warnings].
func Parse(file string, data []byte) (*Node, error) {
	text, err := decodeText(file, data)
	if err != nil {
		return nil, err
	}
	return origin{file: file}.parse(text)
}

// origin describes the file that a parser reads.
type origin struct {
	file string
	// secret says that any part of the text may be a secret, which no message may quote.
	secret bool
}

// quote returns a piece of the file for a message, or the stand-in if the file is secret.
func (o origin) quote(piece, standIn string) string {
	if o.secret {
		return standIn
	}
	return piece
}

func (o origin) parse(text string) (*Node, error) {
	body := strings.TrimLeft(text, " \t\n")
	if rest, ok := strings.CutPrefix(body, "---"); ok && looksLikeJSON(strings.TrimLeft(rest, " \t\n")) {
		// YAML would refuse JSON's tabs and surrogate pairs.
		if n, err := parseJSON(o, strings.Replace(text, "---", "   ", 1)); err == nil {
			return n, nil
		}
	}
	if looksLikeJSON(body) {
		// Broken JSON is often valid YAML with another meaning, so there is no second try.
		return parseJSON(o, text)
	}
	return parseYAML(o, text)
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
	tooLarge := len(data) > maxEncodedBytes
	data, err := textfile.Decode(data)
	if err != nil {
		return "", errorAt(Pos{File: file}, "cannot decode the file: %v", err)
	}
	if tooLarge || len(data) > MaxBytes {
		return "", errorAt(Pos{File: file}, "the file is larger than the limit of %d MiB", MaxBytes>>20)
	}
	text := strings.TrimLeft(string(data), "\uFEFF")
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	if utf8.ValidString(text) && !strings.Contains(text, "\x00") {
		return text, nil
	}
	pos := Pos{file, 1, 1}
	for {
		r, size := utf8.DecodeRuneInString(text)
		if r == 0 {
			return "", errorAt(pos, "the file holds a zero byte, as UTF-32 does, or UTF-16 with no byte order mark; save the file as UTF-8")
		}
		if r == utf8.RuneError && size == 1 {
			return "", errorAt(pos, "this character is not UTF-8; save the file as UTF-8")
		}
		if pos.Col++; r == '\n' {
			pos.Line++
			pos.Col = 1
		}
		text = text[size:]
	}
}

func tooManyResources(pos Pos) error {
	return errorAt(pos, "the template has more than the limit of %d resources", MaxResources)
}

func tooDeep(pos Pos) error {
	return errorAt(pos, "the nesting is deeper than the limit of %d levels", MaxDepth)
}

// dropDuplicates keeps one field for each key, with the last value, as CloudFormation does.
// It warns of each key that was there twice.
func (o origin) dropDuplicates(fields []Field, warnings *Diagnostics) []Field {
	var index map[string]int
	if len(fields) > 8 { // Most maps are small, and a scan of them is cheaper than hashing.
		index = make(map[string]int, len(fields))
	}
	kept := fields[:0]
	for _, f := range fields {
		at, seen := index[f.Key]
		if index == nil {
			at = (&Node{Fields: kept}).index(f.Key)
			seen = at >= 0
		}
		if seen {
			warnings.Warnf(f.Pos, "duplicate key%s: it is on line %d and again on line %d%s",
				o.quote(" "+strconv.Quote(f.Key), ""), kept[at].Pos.Line, f.Pos.Line, o.quote("; the last one counts", ""))
			kept[at] = f
			continue
		}
		if index != nil {
			index[f.Key] = len(kept)
		}
		kept = append(kept, f)
	}
	return kept
}
