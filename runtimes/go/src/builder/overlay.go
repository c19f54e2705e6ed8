package main

import (
	"encoding/json"
	"fmt"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// writeOverlay describes to Go, in a file whose path it returns, what to compile besides the source or in its place.
//
// The worker becomes a package of the function's own module. That takes no change to go.mod or to a vendor folder.
func writeOverlay(s *source, scratch string) (string, error) {
	name := s.unusedName()
	replace := map[string]string{}

	worker := filepath.Join(os.Getenv("MEITNER_RUNTIME"), "worker")
	files, err := os.ReadDir(worker)
	if err != nil {
		return "", err
	}
	for _, file := range files {
		replace[filepath.Join(s.folder, name, file.Name())] = filepath.Join(worker, file.Name())
	}

	s.edited[name+".go"] = s.mainFile(name)
	for file, text := range s.edited {
		path := filepath.Join(scratch, file)
		if err := os.WriteFile(path, text, 0o644); err != nil {
			return "", err
		}
		replace[filepath.Join(s.folder, file)] = path
	}

	text, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		return "", err
	}
	path := filepath.Join(scratch, "overlay.json")
	return path, os.WriteFile(path, text, 0o644)
}

// unusedName returns a name that the source has for no declaration, folder or Go file.
func (s *source) unusedName() string {
	for name := "meitner"; ; name += "0" {
		if _, declared := s.declarations[name]; !declared && !exists(name) && !exists(name+".go") {
			return name
		}
	}
}

// mainFile returns a func main that gives the worker all that an entrypoint could name.
// It uses no predeclared name, not even nil, since the source may have declared it anew.
func (s *source) mainFile(worker string) []byte {
	var symbols []string
	for name, declared := range s.declarations {
		if !token.IsExported(name) {
			continue
		}
		place := fmt.Sprintf("%s, line %d", declared.position.Filename, declared.position.Line)
		value := map[kind]string{function: "Value: " + name, variable: "Value: &" + name}[declared.kind]
		symbols = append(symbols, fmt.Sprintf("\t\t%q: {Place: %q, %s},\n", name, place, value))
	}
	slices.Sort(symbols)
	return fmt.Appendf(nil, mainTemplate, worker, s.importPath+"/"+worker, strings.Join(symbols, ""))
}

const mainTemplate = `package main

import %[1]s %[2]q

func main() {
	%[1]s.Serve(%[1]s.Symbols{
%[3]s	})
}
`
