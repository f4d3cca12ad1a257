package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// Unzip writes a zip's files into a folder, over any that are there. It writes nothing outside the folder.
func Unzip(data []byte, dir string) error {
	files, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range files.File {
		if err := extract(root, file); err != nil {
			return fmt.Errorf("unpacking %s: %w", file.Name, err)
		}
	}
	return nil
}

func extract(root *os.Root, file *zip.File) error {
	if strings.HasSuffix(file.Name, "/") {
		return root.MkdirAll(file.Name, 0o700)
	}
	if err := root.MkdirAll(path.Dir(file.Name), 0o700); err != nil {
		return err
	}
	if err := root.Remove(file.Name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if file.Mode()&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return root.Symlink(string(target), file.Name)
	}
	out, err := root.OpenFile(file.Name, os.O_WRONLY|os.O_CREATE, file.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Close())
}
