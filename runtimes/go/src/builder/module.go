package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
)

const (
	defaultModule = "function"
	vendorList    = "vendor/modules.txt"
)

var (
	release = regexp.MustCompile(`1\.\d+(\.\d+)?`)
	// A module in vendorList that go.mod has to name.
	vendoredModule = regexp.MustCompile(`(?m)^# (\S+ v\S+)\n## explicit`)
)

// prepareModule makes the working directory a module that Go accepts, and returns the -mod option to build it with.
func prepareModule() (string, error) {
	if !exists("go.mod") {
		if err := createModule(); err != nil {
			return "", err
		}
	}
	switch {
	case exists("vendor"):
		return "-mod=vendor", nil
	case exists("go.work"):
		return "-mod=readonly", nil
	default:
		// Fetches what is imported, and adds what go.mod and go.sum lack.
		return "-mod=mod", nil
	}
}

// createModule writes the go.mod that the source lacks, in agreement with its vendor folder.
func createModule() error {
	fmt.Printf("There is no go.mod, so the module is named %q.\n", defaultModule)
	language := release.FindString(runtime.Version())
	vendored, err := os.ReadFile(vendorList)
	if err != nil && exists("vendor") {
		// The last version that reads a vendor folder with no list.
		language = "1.22"
	}
	text := fmt.Appendf(nil, "module %s\n\ngo %s\n", defaultModule, language)
	for _, module := range vendoredModule.FindAllSubmatch(vendored, -1) {
		text = fmt.Appendf(text, "require %s\n", module[1])
	}
	return os.WriteFile("go.mod", text, 0o644)
}
