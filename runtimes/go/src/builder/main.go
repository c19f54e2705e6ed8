// Builder compiles the package in the working directory, with the worker, into $DEPLOY_PKG/meitner-worker.
// For the interface server it compiles the project's own main, into $DEPLOY_PKG/meitner-server.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

const executable = "meitner-worker"

func main() {
	err := build(os.Getenv("DEPLOY_PKG"))
	if err == nil {
		return
	}
	// A go command that failed has said why.
	if exit := new(exec.ExitError); !errors.As(err, &exit) || !exit.Exited() {
		fmt.Fprintln(os.Stderr, err)
	}
	if advice := os.Getenv("MEITNER_NO_NETWORK"); advice != "" {
		fmt.Fprintln(os.Stderr, advice)
	}
	os.Exit(1)
}

func build(target string) error {
	fmt.Println("Building with", runtime.Version())
	if os.Getenv("MEITNER_INTERFACE") == "server" {
		return buildServer(target, os.Getenv("MEITNER_ENTRYPOINT"))
	}
	return buildWorker(target)
}

func buildWorker(target string) error {
	mode, err := prepareModule()
	if err != nil {
		return err
	}
	source, err := readPackage(mode)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "overlay")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	overlay, err := writeOverlay(source, scratch)
	if err != nil {
		return err
	}
	compile := goCommand("build", mode, "-overlay", overlay, "-o", filepath.Join(target, executable), ".")
	if err := compile.Run(); err != nil {
		return fmt.Errorf("go build: %w", err)
	}
	return copyAssets(target)
}

func goCommand(args ...string) *exec.Cmd {
	command := exec.Command("go", args...)
	command.Stderr = os.Stderr
	return command
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
