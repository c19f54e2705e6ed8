package main

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

var majorVersion = regexp.MustCompile(`/v\d+$`)

// A module is where a server's programs are compiled. It may be a workspace, or lie below the project's root.
type module struct {
	project string
	// The -mod option.
	mode string
	// What to give `go list` for all its packages.
	patterns []string
}

// openModule makes the module that holds folder the working directory.
func openModule(folder string) (*module, error) {
	project, err := filepath.Abs(".")
	if err != nil {
		return nil, err
	}
	if project, err = filepath.EvalSymlinks(project); err != nil {
		return nil, err
	}
	if exists("go.work") {
		return openWorkspace(project)
	}
	for folder != "." && !exists(filepath.Join(folder, "go.mod")) {
		folder = filepath.Dir(folder)
	}
	if err := os.Chdir(folder); err != nil {
		return nil, err
	}
	mode, err := prepareModule()
	return &module{project, mode, []string{"./..."}}, err
}

func openWorkspace(project string) (*module, error) {
	mode := "-mod=readonly"
	if exists(vendorList) {
		mode = "-mod=vendor"
	}
	output, err := goCommand("list", mode, "-m", "-f", "{{.Dir}}/...").Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	return &module{project, mode, lines(output)}, nil
}

// programs lists the main packages.
func (m *module) programs() ([]program, error) {
	format := `{{if eq .Name "main"}}{{.ImportPath}} {{.Dir}}{{end}}`
	output, err := goCommand(append([]string{"list", m.mode, "-e", "-find", "-f", format}, m.patterns...)...).Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	var programs []program
	for _, line := range lines(output) {
		importPath, folder, _ := strings.Cut(line, " ")
		if folder, err = filepath.EvalSymlinks(folder); err != nil {
			return nil, err
		}
		if folder, err = filepath.Rel(m.project, folder); err != nil {
			return nil, err
		}
		programs = append(programs, program{folder, path.Base(majorVersion.ReplaceAllString(importPath, ""))})
	}
	return programs, nil
}

func (m *module) compile(folder, output string) error {
	fmt.Printf("Compiling the main package in %q\n", folder)
	if err := makeWay(output); err != nil {
		return err
	}
	if err := goCommand("build", m.mode, "-o", output, filepath.Join(m.project, folder)).Run(); err != nil {
		return fmt.Errorf("go build: %w", err)
	}
	return nil
}

func lines(output []byte) []string {
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' })
}
