package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

var manifests = []string{"go.mod", "go.sum", "go.work", "go.work.sum"}

// copyAssets copies what the function may read at run time into target: all that is not there only for the compiler.
func copyAssets(target string) error {
	return filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (isForCompiler(path) || sameFile(path, target)):
			return fs.SkipDir
		case entry.IsDir() || isForCompiler(path):
			return nil
		}
		to := filepath.Join(target, path)
		if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
			return err
		}
		if entry.Type() == fs.ModeSymlink {
			return copyLink(path, to)
		}
		return copyFile(path, to)
	})
}

func isForCompiler(path string) bool {
	if path == "vendor" || path == ".git" || path == executable {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && (filepath.Ext(path) == ".go" || slices.Contains(manifests, info.Name()))
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

func copyLink(from, to string) error {
	link, err := os.Readlink(from)
	if err != nil {
		return err
	}
	return os.Symlink(link, to)
}

func copyFile(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
