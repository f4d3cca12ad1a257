// Package archive writes a file, or a folder as a zip, so that the same content always gives the same bytes.
package archive

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
)

// Source is content to upload.
type Source struct {
	// Size is that of the files, before any compression.
	Size int64

	zipped bool
	files  []file
}

type file struct {
	name, path string
	mode       fs.FileMode
	size       int64
}

// File returns a source that is written as it is.
func File(name string) (*Source, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file", name)
	}
	return &Source{Size: info.Size(), files: []file{{path: name, size: info.Size()}}}, nil
}

// Zip returns a source that is written as a zip of a folder's files, or of one file, leaving out the
// folders in skip. Symbolic links are followed, as they are by the CDK CLI and the AWS CLI, since
// most of what unpacks an asset would make a link a text file. Times and owners are dropped, and a
// mode keeps only whether the file is executable.
func Zip(root string, skip ...string) (*Source, error) {
	w := walker{Source: &Source{zipped: true}}
	for _, dir := range skip {
		if info, err := os.Stat(dir); err == nil {
			w.skip = append(w.skip, info)
		}
	}
	return w.Source, w.add(root, "", nil)
}

type walker struct {
	*Source
	skip []fs.FileInfo
}

func (w walker) add(at, name string, above []fs.FileInfo) error {
	info, err := os.Stat(at)
	same := func(other fs.FileInfo) bool { return os.SameFile(info, other) }
	switch {
	case err != nil:
		if target, linkErr := os.Readlink(at); linkErr == nil {
			return fmt.Errorf("%s is a broken link to %s", at, target)
		}
		return err
	case info.Mode().IsRegular():
		mode := fs.FileMode(0o644)
		if info.Mode()&0o111 != 0 || runtime.GOOS == "windows" { // Windows cannot tell, and a bootstrap file must run.
			mode = 0o755
		}
		if name == "" {
			name = filepath.Base(at)
		}
		w.files, w.Size = append(w.files, file{name, at, mode, info.Size()}), w.Size+info.Size()
		return nil
	case !info.IsDir():
		return fmt.Errorf("%s is neither a file nor a folder", at)
	case name != "" && slices.ContainsFunc(w.skip, same):
		return nil
	case slices.ContainsFunc(above, same):
		return fmt.Errorf("%s is a link to a folder that holds it", at)
	}
	entries, err := os.ReadDir(at)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = w.add(filepath.Join(at, entries[i].Name()), path.Join(name, entries[i].Name()), append(above, info))
	}
	return err
}

// Empty reports whether the source has no file.
func (s *Source) Empty() bool { return len(s.files) == 0 }

// Digest returns the SHA-256 of the names, modes and contents. It does not depend on how they are compressed.
func (s *Source) Digest() (string, error) {
	return s.copy(func(file) (io.Writer, error) { return io.Discard, nil })
}

// Write streams the source to w, and returns the Digest of what it read.
func (s *Source) Write(w io.Writer) (digest string, err error) {
	if !s.zipped {
		return s.copy(func(file) (io.Writer, error) { return w, nil })
	}
	z := zip.NewWriter(w)
	digest, err = s.copy(func(f file) (io.Writer, error) {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate}
		header.ModifiedDate = 1<<5 | 1 //nolint:staticcheck // 1980-01-01 in every time zone, which Modified cannot say
		header.SetMode(f.mode)
		return z.CreateHeader(header)
	})
	if err != nil {
		return "", err
	}
	return digest, z.Close()
}

func (s *Source) copy(open func(file) (io.Writer, error)) (string, error) {
	sum, buffer := sha256.New(), make([]byte, 64<<10)
	for _, f := range s.files {
		w, err := open(f)
		if err != nil {
			return "", err
		}
		r, err := os.Open(f.path)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(sum, "%q %o %d\n", f.name, f.mode, f.size)
		n, err := io.CopyBuffer(io.MultiWriter(w, sum), io.LimitReader(r, f.size+1), buffer)
		if err = errors.Join(err, r.Close()); err != nil {
			return "", err
		}
		if n != f.size {
			return "", fmt.Errorf("%s changed while it was being read", f.path)
		}
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}
