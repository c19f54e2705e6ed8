package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const serverExecutable = "meitner-server"

// A program is a main package of the project.
type program struct {
	// Relative to the project's root.
	folder string
	// What `go install` would call it.
	name string
}

// buildServer compiles the main package in the folder that entrypoint names, and those that the Procfile runs.
func buildServer(target, entrypoint string) error {
	folder, err := serverFolder(entrypoint)
	if err != nil {
		return err
	}
	web, err := readProcfileLine("web")
	if err != nil {
		return err
	}
	release, err := readProcfileLine("release")
	if err != nil {
		return err
	}
	if err := copyAssets(target); err != nil {
		return err
	}
	module, err := openModule(folder)
	if err != nil {
		return err
	}
	programs, err := module.programs()
	if err != nil {
		return err
	}
	if last := web.last().runs(programs); folder == "." && len(last) > 0 {
		folder = last[0].folder
	}
	if err := requireProgram(folder, programs); err != nil {
		return err
	}
	if err := module.compile(folder, filepath.Join(target, serverExecutable)); err != nil {
		return err
	}
	for _, p := range slices.Concat(web, release).runs(programs) {
		path := filepath.Join("bin", p.name)
		if p.folder == folder {
			err = linkToServer(target, path)
		} else {
			err = module.compile(p.folder, filepath.Join(target, path))
		}
		if err != nil {
			return err
		}
	}
	// Its author builds it under a name of their own, as with `go build -o bin/app`.
	if path := web.executable(); path != "" && path != serverExecutable && !exists(filepath.Join(target, path)) {
		return linkToServer(target, path)
	}
	return nil
}

func serverFolder(entrypoint string) (string, error) {
	folder := filepath.Clean(cmp.Or(entrypoint, "."))
	if filepath.Ext(folder) == ".go" {
		folder = filepath.Dir(folder)
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() || !filepath.IsLocal(folder) {
		return "", fmt.Errorf("the entrypoint of a server is the folder of its main package, and the project has no folder %q", entrypoint)
	}
	return folder, nil
}

func requireProgram(folder string, programs []program) error {
	var folders []string
	for _, p := range programs {
		folders = append(folders, p.folder)
	}
	switch {
	case slices.Contains(folders, folder):
		return nil
	case len(folders) == 0:
		return errors.New("the project has no package main")
	default:
		return fmt.Errorf("the folder %q holds no package main; set the entrypoint to one of: %s", folder, strings.Join(folders, ", "))
	}
}

func linkToServer(target, path string) error {
	link := filepath.Join(target, path)
	if err := makeWay(link); err != nil {
		return err
	}
	destination, err := filepath.Rel(filepath.Dir(path), serverExecutable)
	if err != nil {
		return err
	}
	return os.Symlink(destination, link)
}

// makeWay makes the folder for a file, and removes a copy that was built on another machine.
func makeWay(path string) error {
	return errors.Join(os.RemoveAll(path), os.MkdirAll(filepath.Dir(path), 0o755))
}
