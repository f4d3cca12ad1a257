package lambdarun

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Workspace is a temporary folder that stands for a function's file system.
type Workspace struct{ root string }

// NewWorkspace makes an empty workspace. Remove it when the function has run.
func NewWorkspace() (*Workspace, error) {
	root, err := os.MkdirTemp("", "unfold-function-")
	if err != nil {
		return nil, err
	}
	w := &Workspace{root}
	if err := errors.Join(os.MkdirAll(w.Code(), 0o700), os.MkdirAll(w.Layers(), 0o700)); err != nil {
		w.Remove()
		return nil, err
	}
	return w, nil
}

// Code is the folder that Lambda calls /var/task.
func (w *Workspace) Code() string { return filepath.Join(w.root, "var", "task") }

// Layers is the folder that Lambda calls /opt. Unpack the layers into it in order, each over the last.
func (w *Workspace) Layers() string { return filepath.Join(w.root, "opt") }

// Remove deletes the workspace, as far as it can.
func (w *Workspace) Remove() { _ = os.RemoveAll(w.root) }

// Unzip writes an archive's files into a folder, over any that are there. It writes nothing outside the folder.
func Unzip(data []byte, dir string) error {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range archive.File {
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
