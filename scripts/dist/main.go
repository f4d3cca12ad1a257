// Command dist builds the release archives and their checksums. Run it from the module's root:
//
//	go run ./scripts/dist -version v1.2.3 [OS/ARCH…]
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const command = "./cmd/unfold"

func allTargets() []string {
	return []string{"darwin/amd64", "darwin/arm64", "linux/amd64", "linux/arm64", "windows/amd64", "windows/arm64"}
}

func main() {
	version := flag.String("version", "", "the `VERSION` to stamp, such as v1.2.3")
	out := flag.String("out", "dist", "the `FOLDER` for the archives")
	flag.Parse()
	if err := release(*version, *out, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func release(version, out string, targets []string) error {
	if !regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`).MatchString(version) {
		return fmt.Errorf("-version must read like v1.2.3, not %q", version)
	}
	for _, target := range targets {
		if !slices.Contains(allTargets(), target) {
			return fmt.Errorf("%q is not one of %s", target, strings.Join(allTargets(), ", "))
		}
	}
	if len(targets) == 0 {
		targets = allTargets()
	}
	if _, err := os.Stat(command); err != nil {
		return errors.New("run it from the module's root")
	}
	if err := os.MkdirAll(out, 0o777); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, target := range slices.Compact(slices.Sorted(slices.Values(targets))) {
		goos, goarch, _ := strings.Cut(target, "/")
		name, data, err := platform{goos, goarch}.archive(version)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		if err := os.WriteFile(filepath.Join(out, name), data, 0o666); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(data), name)
		fmt.Printf("%s  %.1f MB\n", filepath.Join(out, name), float64(len(data))/1e6)
	}
	return os.WriteFile(filepath.Join(out, "checksums.txt"), sums.Bytes(), 0o666)
}

type platform struct{ os, arch string }

func (p platform) goTool(args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return out, nil
}

func (p platform) archive(version string) (name string, data []byte, err error) {
	program := "unfold"
	suffix := ".tar.gz"
	pack := packTar
	if p.os == "windows" {
		program = "unfold.exe"
		suffix = ".zip"
		pack = packZip
	}
	folder := fmt.Sprintf("unfold_%s_%s_%s", version[1:], p.os, p.arch)
	binary, err := p.build(version)
	if err != nil {
		return "", nil, err
	}
	licences, err := p.licences()
	if err != nil {
		return "", nil, err
	}
	files := []file{{folder + "/" + program, 0o755, binary}, {folder + "/THIRD_PARTY_LICENSES", 0o644, licences}}
	for _, path := range []string{"LICENSE", "template/catalogue/NOTICE", "template/catalogue/LICENSE.aws-service-spec"} {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", nil, err
		}
		files = append(files, file{folder + "/" + filepath.Base(path), 0o644, text})
	}
	data, err = pack(files)
	return folder + suffix, data, err
}

func (p platform) build(version string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "unfold-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "unfold")
	// The tag leaves out a Markdown library, which unfold never calls and which compiles patterns at every start.
	if _, err := p.goTool("build", "-trimpath", "-tags", "urfave_cli_no_docs", "-ldflags", "-s -w -X main.version="+version, "-o", path, command); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// licences gathers the notices of the modules that the binary holds, as their licences demand.
func (p platform) licences() ([]byte, error) {
	listed, err := p.goTool("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", command)
	if err != nil {
		return nil, err
	}
	isNotice := regexp.MustCompile(`(?i)^(licen[cs]e|notice|copying)`).MatchString
	var texts []string
	modules := map[string][]string{} // by text, since the SDK's many modules share one
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listed)))) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.IsDir() || !isNotice(e.Name()) })
		if len(entries) == 0 {
			return nil, fmt.Errorf("the module %s has no licence file", module)
		}
		for _, entry := range entries {
			data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			text := string(data)
			if modules[text] == nil {
				texts = append(texts, text)
			}
			modules[text] = append(modules[text], module)
		}
	}
	var out bytes.Buffer
	for _, text := range texts {
		fmt.Fprintf(&out, "== %s\n\n%s\n\n", strings.Join(modules[text], "\n== "), strings.TrimRight(text, "\r\n"))
	}
	return out.Bytes(), nil
}
